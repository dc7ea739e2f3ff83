# Fourteen byte patterns, found in one pass over a piece of a file.
dims:
  N: dynamic      # the offsets at which a match may start
  Length: dynamic # those, and the bytes after them that a match may reach
  Rules: 14
consts:
  # PNG, JPEG, GIF, PDF, ZIP, gzip, ELF and PEM.
  magic: {bytes: ["\x89PNG\r\n\x1A\n", "\xFF\xD8\xFF", GIF8, "%PDF-", "PK\x03\x04", "\x1F\x8B\x08", "\x7FELF", "-----BEGIN "]}
  scheme: {bytes: ["http://", "https://"]}
  todo: {bytes: todo}
params:
  rule: i32 # the one whose matches locate lists
buffers:
  data:    {type: u8, shape: [Length], role: in, boundary: zero}
  flags:   {type: i32, shape: [N], role: out} # a bit for each rule that matches here
  counts:  {type: i32, shape: [Rules], role: out}
  offsets: {type: i32, shape: [N], role: out}
funcs:
  starts(i, text): all(data[i+k] == text[k] for k in len(text))
  lower(i): data[i] | 0x20
  letter(i): lower(i) >= 'a' && lower(i) <= 'z'
  digits(i, n): all(data[i+k] >= '0' && data[i+k] <= '9' for k in n)
  gif(i): starts(i, magic[2]) && (data[i+4] == '7' || data[i+4] == '9') && data[i+5] == 'a'
  url(i): starts(i, scheme[0]) || starts(i, scheme[1])
  email(i): letter(i) && data[i+1] == '@' && letter(i+2)
  date(i): digits(i, 4) && data[i+4] == '-' && digits(i+5, 2) && data[i+7] == '-' && digits(i+8, 2)
  todo(i): all(lower(i+k) == todo[k] for k)
  crlf(i): data[i] == '\r' && data[i+1] == '\n'
  nops(i): all(data[i+k] == 0x90 for k in 8)
rules:
  mark(bit, hit): |
    flags[i] |= 1 << bit if hit[i]
    counts[bit] += 1 for i in N if hit[i]
  signature(bit, at): mark(bit, starts(at, magic[bit]))
  find: |
    at[i] = i for i in N
    signature(0, at); signature(1, at); mark(2, gif(at)); signature(3, at)
    signature(4, at); signature(5, at); signature(6, at); signature(7, at)
    mark(8, url(at)); mark(9, email(at)); mark(10, date(at)); mark(11, todo(at)); mark(12, crlf(at)); mark(13, nops(at))
  list: |
    hit = flags >> rule & 1 == 1
    before[i] = count(hit[k] for k in i) for i in N
    offsets[before[i]] = i if hit[i]
programs:
  match: {steps: [find], dispatches: 1}
  locate: [list]
