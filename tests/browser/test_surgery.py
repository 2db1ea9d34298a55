"""Changes the graph on the page, and finds the edits again after the server is killed."""

import signal
import stat
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

import engine
from benchmarks.browser import free_port, streamlit_command, wait_for
from tests import exports
from tests.browser.driver import (
    box,
    choose,
    click_node,
    downloaded,
    open_upload,
    open_workbench,
    part,
    press,
    select_by_search,
    settle,
    visit,
)


@pytest.fixture
def restartable(tmp_path, monkeypatch):
    """Gives a server's address, and a function that kills it and starts another there."""
    monkeypatch.setenv("SPORESCOPE_STATE", str(tmp_path / "state"))
    port, running = free_port(), []

    def restart():
        for process in running:
            process.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
            process.wait()
        running[:] = [subprocess.Popen(streamlit_command(port), stdout=subprocess.DEVNULL)]
        return wait_for(running[0], port)

    yield restart(), restart
    running[0].kill()
    running[0].wait()


def test_a_cut_and_a_new_node_outlive_the_server(browser, restartable, tmp_path):
    address, restart = restartable
    model, inputs = exports.load("yolo"), exports.arrays("yolo", "in")
    last = [node for node in model.nodes if node.kind == "Conv2DFusion"][-1]
    with visit(browser, address) as page:
        open_upload(page, "yolo.ms", exports.content("yolo.ms"))
        select_by_search(page, last.name)
        part(page, "surgery").click()
        press(page, "cut-after")
        expect(part(page, "title")).to_contain_text("1 edit")
        settle(page)
        choose(page, "insert-kind", "Activation")
        part(page, "insert-parameters").locator("input").fill("activation_type=RELU")
        press(page, "insert")
        expect(part(page, "facts").locator("h2")).to_have_text("activation_1")
        settle(page)
        assert "edited" in box(page, "activation_1")["marks"]
        before = downloaded(page, "Download .ms")

        page.goto("about:blank")
        restart()
        open_upload(page, "renamed.ms", exports.content("yolo.ms"))
        expect(part(page, "insight")).to_contain_text("2 edits brought back")
        assert downloaded(page, "Download .ms") == before
        (tmp_path / "edits.json").write_bytes(downloaded(page, "Download the list"))

    saved = engine.load(before)
    assert len(saved.nodes) < len(model.nodes)
    np.testing.assert_array_equal(
        engine.run(saved, inputs)[0], np.maximum(engine.Debugger(model, inputs).tensor(last.name), 0)
    )
    assert engine.to_bytes(model.apply(engine.load_edits(tmp_path / "edits.json"))) == before
    (kept,) = (tmp_path / "state" / "edits").iterdir()
    assert not any(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in (kept, kept.parent))

    with visit(browser, address) as stranger:
        open_upload(stranger, "yolo.ms", exports.content("yolo.ms"))
        assert downloaded(stranger, "Download .ms") == exports.content("yolo.ms")
        part(stranger, "tab").get_by_role("button", name="Edits").click()
        part(stranger, "repeat-edits").locator("input").set_input_files(tmp_path / "edits.json")
        expect(part(stranger, "title")).to_contain_text("2 edits")
        assert downloaded(stranger, "Download .ms") == before


def test_surgery_from_an_edge_and_from_a_node_is_checked_and_undone(page):
    def saved():
        return engine.load(downloaded(page, "Download .ms"))

    def expect_edits(words):
        expect(part(page, "title")).to_contain_text(words)
        settle(page)

    open_workbench(page, "unet")
    select_by_search(page, "pool1")
    edge = page.locator("canvas[data-drawn]").first.evaluate("canvas => canvas.graph.edge('enc1', 'pool1')")
    page.mouse.click(edge["x"], edge["y"])
    expect(part(page, "facts").locator(".kind")).to_have_text("edge")
    choose(page, "insert-kind", "Neg")
    press(page, "insert")
    expect_edits("1 edit")
    model = saved()
    assert model.node("pool1").inputs == model.node("neg_1").outputs
    assert model.tensor("enc1").index in model.node("skip1").inputs

    part(page, "surgery").click()
    choose(page, "replace-kind", "Transpose")
    part(page, "replace-parameters").locator("input").fill("perm=0, 3, 1, 2")
    press(page, "replace")
    expect_edits("error")
    page.keyboard.press("Control+z")
    expect_edits("shapes OK")
    press(page, "mark-output")
    expect_edits("2 edits")
    assert [tensor.name for tensor in saved().outputs][1:] == ["neg_1:0"]
    press(page, "remove-node")
    expect_edits("3 edits")
    assert box(page, "neg_1") is None

    click_node(page, "pool1")
    field = part(page, "connect-0").locator("input")
    expect(field).to_have_value("enc1:0")
    field.fill("skip1")
    field.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cycle")
    assert saved().node("pool1").inputs == saved().node("enc1").outputs
