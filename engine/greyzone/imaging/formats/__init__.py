"""Volume formats. Each reader gives voxels by slice, row and column, and the affine of column, row and slice to LPS."""
