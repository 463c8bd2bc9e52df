"""A model as SQL or as an ONNX graph. `lowering` makes a `Plan`; `sql` and `graph` spell it."""
