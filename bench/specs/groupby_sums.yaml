# groupby.yaml with a sum for each group in place of scatters.
dims: {N: 67108864, Groups: 6}
buffers:
  flag:     {type: u8, shape: [N], role: in}
  day:      {type: i32, shape: [N], role: in}
  quantity: {type: f32, shape: [N], role: in}
  price:    {type: f32, shape: [N], role: in}
  discount: {type: f32, shape: [N], role: in}
  tax:      {type: f32, shape: [N], role: in}
  totals:   {type: f32, shape: [4, Groups], role: out}
  rows:     {type: i32, shape: [Groups], role: out}
rules:
  choose: |
    keep = day % 50 != 0
    group = flag % Groups
    net = price * (1 - discount)
  add: |
    totals[0, g] = sum(quantity[i] for i if keep[i] && group[i] == g)
    totals[1, g] = sum(price[i] for i if keep[i] && group[i] == g)
    totals[2, g] = sum(net[i] for i if keep[i] && group[i] == g)
    totals[3, g] = sum(net[i] * (1 + tax[i]) for i if keep[i] && group[i] == g)
    rows[g] = count(keep[i] && group[i] == g for i)
