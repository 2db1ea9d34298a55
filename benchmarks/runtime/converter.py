"""Runs under Python 3.7: `converter.py SOURCE.onnx OUT_STEM CONFIG`, where CONFIG may be empty."""

import sys

import mindspore_lite as lite

if __name__ == "__main__":
    source, stem, config = sys.argv[1:]
    converter = lite.Converter()
    converter.save_type = lite.ModelType.MINDIR_LITE
    converter.convert(lite.FmkType.ONNX, source, stem, "", config)
