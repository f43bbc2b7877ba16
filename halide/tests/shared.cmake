add_halide_pipelines(shared APIS cpu cuda opencl GENERATORS brighten blur gradient scan vectors scalars)
