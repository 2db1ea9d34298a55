"""Reloads, files that change, and visitors who share a server."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

import engine
import sample_models
from benchmarks.browser import free_port, serving, streamlit_command, wait_for
from tests.browser.driver import (
    click_node,
    open_upload,
    open_workbench,
    part,
    press,
    type_into,
    visit,
)


def test_a_reload_and_a_visit_to_another_page_keep_the_edits(page):
    open_workbench(page, "crop")
    type_into(page, "parameter-offsets-0", 3)
    expect(part(page, "title")).to_contain_text("1 edit")
    page.get_by_role("link", name="Compare").click()
    page.wait_for_url("**/compare?*tab=*")
    page.reload()
    page.get_by_role("link", name="Workbench").click()
    expect(part(page, "parameter-offsets-0").locator("input")).to_have_value("3")
    press(page, "undo")
    expect(part(page, "parameter-offsets-0").locator("input")).to_have_value("2")


def test_ten_visitors_see_only_their_own_work_even_from_one_link(browser, server, page):
    open_upload(page, "private.ms", sample_models.path("crop").read_bytes())
    with ExitStack() as stack:
        others = [stack.enter_context(visit(browser, server)) for _ in range(9)]
        for other in others:
            other.goto(page.url)
        for number, other in enumerate(others):
            expect(part(other, "title")).to_contain_text("shape_classifier.ms")
            type_into(other, "parameter-pad_list-0", number + 2)
        for number, other in enumerate(others):
            expect(part(other, "facts")).to_contain_text(f"1×{33 + number}×32×8")
        press(others[0], "open_model")
        expect(part(others[0], "catalogue")).to_contain_text("broken_crop")
        expect(part(others[0], "catalogue")).not_to_contain_text("private")
    page.reload()
    expect(part(page, "title")).to_contain_text("private.ms")
    expect(part(page, "title")).not_to_contain_text("edit")


@pytest.mark.skipif(os.name == "nt", reason="making a link needs privileges on Windows")
def test_a_launched_folder_offers_only_its_own_files_and_follows_their_changes(browser, tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    path = shutil.copy(sample_models.path("chain"), folder / "链.ms")
    (folder / "outside.ms").symlink_to(shutil.copy(sample_models.path("pad"), tmp_path))
    reconverted = engine.to_bytes(engine.load(path).edit("row_peaks", axis=1))
    with serving(folder) as address, visit(browser, address) as page:
        open_workbench(page)
        expect(part(page, "title")).to_contain_text("链.ms")
        click_node(page, "trim")
        type_into(page, "parameter-offsets-0", 2)
        expect(part(page, "title")).to_contain_text("1 edit")

        path.write_bytes(reconverted[:300])
        press(page, "Run-all")
        expect(part(page, "notices")).to_contain_text("has changed on disk")
        press(page, "reload")
        expect(part(page, "notices")).to_contain_text("damaged or cut short")
        expect(part(page, "title")).to_contain_text("1 edit")

        path.write_bytes(reconverted)
        press(page, "reload")
        expect(part(page, "notices")).to_be_hidden()
        expect(page.get_by_role("heading", name="lowest_peak")).to_be_visible()  # where the run left the selection
        click_node(page, "trim")
        expect(part(page, "parameter-offsets-0").locator("input")).to_have_value("2")
        press(page, "Run-all")
        expect(part(page, "facts")).to_contain_text("4×1×3×2")
        press(page, "open_model")
        expect(part(page, "catalogue")).to_contain_text("链.ms")
        expect(part(page, "catalogue")).not_to_contain_text("outside")


@pytest.mark.skipif(os.name == "nt", reason="closing a terminal sends no signal on Windows")
def test_closing_the_terminal_leaves_no_upload_behind(browser, tmp_path):
    port, scratch = free_port(), tmp_path / "tmp"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch), "SPORESCOPE_STATE": str(tmp_path / "state")}
    with subprocess.Popen(streamlit_command(port), stdout=subprocess.DEVNULL, env=environment) as server:
        try:
            with visit(browser, wait_for(server, port)) as page:
                open_upload(page, "private.ms", sample_models.path("crop").read_bytes())
        finally:
            server.send_signal(signal.SIGHUP)
    assert not list(scratch.iterdir())
