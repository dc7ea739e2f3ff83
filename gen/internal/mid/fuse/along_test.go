package fuse_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func TestRowsFuseWithWhatFeedsAndFollowsThem(t *testing.T) {
	for _, test := range []struct{ dims, statements, want string }{
		{"{N: 64, M: 1000}", "c = sort(a * 2) + 1; board = f32(argsort(a * 2))", "sort"},
		{"{N: 10000000, M: 1}", "y = sort(x * x) + 1", strings.Repeat("count columns scan deal ", 4)},
		{"{N: 5000, M: 1}", "y = f32(argsort(u8(key)))", "count scan deal"},
		{"{N: 64, M: 4096}", "re, im = fft(a * 2, 0); c = re * re + im * im", "fft"},
		{"{N: 64, M: 4096}", "re, im = fft(a, 0); c[i, k] = re[i, k] * im[i, k] for k in 1000", "fft"},
		{"{N: 1, M: 4194304}", "re, im = ifft(a, board); c = re * re + im * im", "fft fft fft"},
		{"{N: 4096, M: 100000}", "top, at = topk(exp(a), 8); y[i] = top[i, 7] + f32(at[i, 0])", "topk map"},
		{"{N: 2, M: 1000000}", "top, at = topk(exp(a), 8); y[i] = top[i, 7] + f32(at[i, 0])", "topk topk map"},
		{passtest.Dynamic, "grid[i, j] = a[i, j] * grid[i, j-1] + 1 for j in ordered(M); c = exp(grid)", "recurrence"},
		{passtest.Dynamic, "u[i] = u[i-1] / 2 + x[i] for i in ordered(N); y = u * u", "summary recurrence recurrence"},
		{passtest.Dynamic, "u[i] = tanh(u[i-1]) + u[i-8] for i in ordered(N)", "recurrence"},
		{passtest.Dynamic, "v[i] = tanh(v[i-1]) for i in ordered(1, N)", "recurrence"},
		{passtest.Dynamic, "u[i] += u[i-9] for i in ordered(N)", "inorder"},
		{passtest.Dynamic, "v[i] = tanh(v[i] + a[i, j]) for j in ordered(M)", "recurrence"},
		{passtest.Dynamic, "u[i] = u[i+1] for i in ordered(N)", "map"},
	} {
		p := passtest.Fuse(t, passtest.Spec(t, test.dims, test.statements), flow.Strategy{})
		var got []string
		for _, k := range p.Kernels[flow.Blocks(p.Items)[0]] {
			got = append(got, k.Nests[0].Schedule())
		}
		if !slices.Equal(got, strings.Fields(test.want)) {
			t.Errorf("%s at %s: got %q, want %s", test.statements, test.dims, got, test.want)
		}
	}
}
