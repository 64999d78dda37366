"""GPU memory, through the vendor's driver alone."""
