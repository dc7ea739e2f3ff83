# Fourteen byte patterns, found in one pass over a piece of a file.
dims:
  N: dynamic      # the offsets at which a match may start
  Length: dynamic # those, and the bytes after them that a match may reach
  Rules: 14
consts:
  png: [0x89, 0x50, 0x4E, 0x47, 0x0D, 0x0A, 0x1A, 0x0A]
  jpeg: [0xFF, 0xD8, 0xFF]
  gif: {bytes: GIF8}
  pdf: {bytes: "%PDF-"}
  zip: {bytes: "PK\x03\x04"}
  gzip: [0x1F, 0x8B, 0x08]
  elf: {bytes: "\x7FELF"}
  pem: {bytes: "-----BEGIN "}
  http: {bytes: "http://"}
  https: {bytes: "https://"}
  todo: {bytes: todo}
params:
  rule: i32 # the one whose matches locate lists
buffers:
  data:    {type: u8, shape: [Length], role: in, boundary: zero}
  flags:   {type: i32, shape: [N], role: out} # a bit for each rule that matches here
  counts:  {type: i32, shape: [Rules], role: out}
  offsets: {type: i32, shape: [N], role: out}
funcs:
  starts(i, text): all(data[i+k] == text[k] for k)
  lower(i): data[i] | 0x20
  letter(i): lower(i) >= 'a' && lower(i) <= 'z'
  digits(i, n): all(data[i+k] >= '0' && data[i+k] <= '9' for k in n)
  gif(i): starts(i, gif) && (data[i+4] == '7' || data[i+4] == '9') && data[i+5] == 'a'
  url(i): starts(i, http) || starts(i, https)
  email(i): letter(i) && data[i+1] == '@' && letter(i+2)
  date(i): digits(i, 4) && data[i+4] == '-' && digits(i+5, 2) && data[i+7] == '-' && digits(i+8, 2)
  todo(i): all(lower(i+k) == todo[k] for k)
  crlf(i): data[i] == '\r' && data[i+1] == '\n'
  nops(i): all(data[i+k] == 0x90 for k in 8)
rules:
  png: |
    flags[i] |= 1 << 0 if starts(i, png)
    counts[0] += 1 for i in N if starts(i, png)
  jpeg: |
    flags[i] |= 1 << 1 if starts(i, jpeg)
    counts[1] += 1 for i in N if starts(i, jpeg)
  gif: |
    flags[i] |= 1 << 2 if gif(i)
    counts[2] += 1 for i in N if gif(i)
  pdf: |
    flags[i] |= 1 << 3 if starts(i, pdf)
    counts[3] += 1 for i in N if starts(i, pdf)
  zip: |
    flags[i] |= 1 << 4 if starts(i, zip)
    counts[4] += 1 for i in N if starts(i, zip)
  gzip: |
    flags[i] |= 1 << 5 if starts(i, gzip)
    counts[5] += 1 for i in N if starts(i, gzip)
  elf: |
    flags[i] |= 1 << 6 if starts(i, elf)
    counts[6] += 1 for i in N if starts(i, elf)
  pem: |
    flags[i] |= 1 << 7 if starts(i, pem)
    counts[7] += 1 for i in N if starts(i, pem)
  url: |
    flags[i] |= 1 << 8 if url(i)
    counts[8] += 1 for i in N if url(i)
  email: |
    flags[i] |= 1 << 9 if email(i)
    counts[9] += 1 for i in N if email(i)
  date: |
    flags[i] |= 1 << 10 if date(i)
    counts[10] += 1 for i in N if date(i)
  todo: |
    flags[i] |= 1 << 11 if todo(i)
    counts[11] += 1 for i in N if todo(i)
  crlf: |
    flags[i] |= 1 << 12 if crlf(i)
    counts[12] += 1 for i in N if crlf(i)
  nops: |
    flags[i] |= 1 << 13 if nops(i)
    counts[13] += 1 for i in N if nops(i)
  list: |
    hit = flags >> rule & 1 == 1
    before[i] = count(hit[k] for k in i) for i in N
    offsets[before[i]] = i if hit[i]
programs:
  match:
    steps: [png, jpeg, gif, pdf, zip, gzip, elf, pem, url, email, date, todo, crlf, nops]
    dispatches: 1
  locate: [list]
