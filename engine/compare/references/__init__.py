"""What a run can be compared with. Each is named tensors behind `base.Reference`."""
