import io
import zipfile

import numpy as np
from playwright.sync_api import expect

import engine
import sample_models
from engine.files.export import npy_bytes
from engine.files.file import File
from engine.files.inputs import read_input
from tests import exports
from tests.browser.driver import (
    card,
    choose,
    eventually,
    open_upload,
    open_workbench,
    part,
    plotted,
    press,
    type_into,
    upload,
)


def go_to_compare(page):
    page.get_by_role("link", name="Compare").click()
    expect(part(page, "reference-kind")).to_be_visible()


def test_a_dump_names_the_spoiled_node_and_shows_the_difference(page):
    x = np.arange(36, 0, -1, "float32").reshape(1, 6, 6, 1)
    trimmed = x[:, 1:5, 1:5]
    framed = np.pad(trimmed, ((0, 0), (0, 0), (1, 1), (0, 0)))
    framed[0, 2, 3, 0] += 5
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as dump:
        for name, array in {"trim_input_0": x, "trim_output_0": trimmed, "frame_output_0": framed}.items():
            dump.writestr(f"net/0/{name}_shape_{'_'.join(map(str, array.shape))}_Float32_NHWC.bin", array.tobytes())
    open_workbench(page, "chain")
    go_to_compare(page)
    upload(page, "dump.zip", packed.getvalue())
    press(page, "compare")
    expect(part(page, "verdict")).to_contain_text("frame is the first node to diverge")
    expect(page.get_by_test_id("stPlotlyChart")).to_be_visible()
    expect(card(page, 2, "compared-tensors")).to_be_visible()
    eventually(lambda: {cell: n for cell, n in plotted(page, 2, "compared-tensors").items() if n}, {(0, 2, 3, 0): -5})
    page.get_by_text("Not compared (5)").click()
    expect(part(page, "listed")).to_contain_text("to_batch")
    type_into(page, "tolerance-relative", 0.5)
    expect(part(page, "verdict")).to_contain_text("Not every output could be compared")


def test_before_against_after_the_edits(page):
    open_workbench(page, "chain")
    type_into(page, "parameter-offsets-0", 0)
    expect(part(page, "title")).to_contain_text("1 edit")
    go_to_compare(page)
    page.get_by_text("Before the edits").click()
    press(page, "compare")
    expect(part(page, "verdict")).to_contain_text("trim is the first node to diverge")
    page.get_by_text("Differences (1)").click()
    expect(part(page, "listed")).to_contain_text("[0, 1, 0]")


def test_a_dump_folder_is_taken_as_it_is(page, tmp_path):
    x = np.arange(36, dtype="float32").reshape(1, 6, 6, 1)
    (run := tmp_path / "dumps" / "net" / "0").mkdir(parents=True)
    x[:, 1:5, 1:5].tofile(run / "trim_output_0_shape_1_4_4_1_Float32_NHWC.bin")
    (other := tmp_path / "dumps" / "other" / "0").mkdir(parents=True)
    x.tofile(other / "elsewhere_output_0_shape_1_6_6_1_Float32_NHWC.bin")
    open_workbench(page, "chain")
    go_to_compare(page)
    page.locator("input[webkitdirectory]").set_input_files(tmp_path / "dumps")
    choose(page, "dump-run", "dumps/net/0")
    expect(part(page, "inputs")).to_contain_text("The dump holds no inputs")
    press(page, "compare")
    expect(part(page, "verdict")).to_contain_text("Not every output could be compared")


def test_the_source_shows_what_the_converter_dropped_and_an_edit_restores_it(page):
    open_upload(page, "pspnet.ms", exports.content("pspnet.ms"))
    go_to_compare(page)
    expect(part(page, "reference-kind")).not_to_contain_text("real runtime")
    page.get_by_text("The ONNX source").click()
    expect(page.get_by_text("The .onnx file")).to_be_visible()
    upload(page, "pspnet.onnx", exports.content("pspnet.onnx"))
    press(page, "compare")
    expect(part(page, "side-by-side")).to_contain_text("count_include_pad = 1")
    press(page, "apply-mend")
    expect(part(page, "verdict")).to_contain_text("No divergence from pspnet.onnx")
    expect(part(page, "title")).to_contain_text("2 edits")


def test_the_apps_mistake_is_named(page):
    model = engine.load(sample_models.path("shape_classifier"))
    (picture,) = read_input(File.at(sample_models.path("shape_classifier").with_suffix(".png")), model).arrays.values()
    open_workbench(page, "shape_classifier")
    go_to_compare(page)
    page.get_by_text("Expected outputs").click()
    expect(page.get_by_text("The expected values")).to_be_visible()
    planar = picture.transpose(0, 3, 1, 2).reshape(picture.shape)
    upload(page, "app.npy", npy_bytes(engine.run(model, [planar])[0]))
    press(page, "compare")
    expect(part(page, "cause")).to_contain_text("The model looks sound")
    press(page, "try-cause")
    expect(part(page, "verdict")).to_contain_text("That way: No divergence")
