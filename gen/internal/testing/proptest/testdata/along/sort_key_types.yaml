buffers:
  wide:     {type: i64, shape: [8], role: state}
  unsigned: {type: u32, shape: [5], role: in}
  narrow:   {type: i8, shape: [7], role: state}
  double:   {type: f64, shape: [6], role: in}
  top:      {type: u32, shape: [6], role: out}
  at:       {type: i32, shape: [6], role: out}
  order:    {type: i32, shape: [6], role: out}
rules:
  main: |
    wide = sort(wide)
    narrow = sort(narrow)
    top, at = topk(unsigned, 6)
    order = argsort(double)
