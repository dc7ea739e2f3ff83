package kir_test

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A bench has the parts of small kernels.
type bench struct {
	ir.Table
	group, invocation *ir.Expr
	in, out, tile     *kir.Memory
}

func newBench() *bench {
	b := &bench{in: &kir.Memory{Name: "in", Type: plan.I32}, out: &kir.Memory{Name: "out", Type: plan.I32, Written: true}}
	b.tile = &kir.Memory{Name: "tile", Type: plan.I32, Written: true, Len: b.Int(8)}
	b.group, b.invocation = b.local("group"), b.local("invocation")
	return b
}

func (b *bench) local(name string) *ir.Expr { return b.Var(b.NewVar(name, plan.I32)) }
func (b *bench) small(e *ir.Expr) *ir.Expr  { return b.Apply(ir.OpLt, e, b.Int(3)) }

func (b *bench) store(value *ir.Expr) *kir.Store {
	return &kir.Store{To: b.out, Index: b.invocation, Values: []*ir.Expr{value}}
}

func (b *bench) loop(index, hi *ir.Expr, body ...kir.Stmt) *kir.For {
	return &kir.For{Index: index.Var, Lo: b.Int(0), Hi: hi, Step: b.Int(1), Body: body}
}

func (b *bench) verify(body kir.Block) error {
	return kir.Verify(&kir.Kernel{Body: body, Shared: []*kir.Memory{b.tile}, Inputs: []kir.Input{{Var: b.group.Var, Source: kir.Group}, {Var: b.invocation.Var, Source: kir.Invocation}}})
}

func TestVerify(t *testing.T) {
	b := newBench()
	k, v, barrier := b.local("k"), b.local("v"), &kir.Barrier{}
	when := func(e *ir.Expr, body ...kir.Stmt) *kir.If { return &kir.If{Cond: b.small(e), Then: body} }
	subgroupWide := &kir.SubgroupReduce{Dst: []*ir.Var{v.Var}, Values: []*ir.Expr{b.invocation}}
	shuffle := &kir.Shuffle{Dst: k.Var, Value: b.invocation, Lane: b.Int(0)}
	const divergent = "a barrier is reached by only some invocations"
	for name, test := range map[string]struct {
		body kir.Block
		want string
	}{
		"a uniform branch":        {kir.Block{when(b.group, barrier)}, ""},
		"a uniform loop":          {kir.Block{b.loop(k, b.group, when(k, barrier))}, ""},
		"a barrier after":         {kir.Block{when(b.invocation, b.store(b.group)), barrier}, ""},
		"a divergent branch":      {kir.Block{when(b.invocation, barrier)}, divergent},
		"a divergent loop":        {kir.Block{b.loop(k, b.invocation, barrier)}, divergent},
		"a break later in a pass": {kir.Block{b.loop(k, b.group, barrier, &kir.Break{If: b.small(b.invocation)})}, divergent},
		"a branch on a load":      {kir.Block{&kir.Load{Dst: []*ir.Var{v.Var}, From: b.in, Index: b.invocation}, when(v, barrier)}, divergent},
		"some subgroups wait":     {kir.Block{subgroupWide, when(v, barrier)}, "only some subgroups"},
		"some subgroups shuffle":  {kir.Block{subgroupWide, when(v, shuffle)}, ""},
		"some lanes shuffle":      {kir.Block{when(b.invocation, shuffle)}, "a shuffle is reached by only some invocations"},
		"a use outside its block": {kir.Block{when(b.group, &kir.Let{Dst: v.Var, Value: b.group}), b.store(v)}, "v is used where it is not defined"},
		"a store to an input":     {kir.Block{&kir.Store{To: b.in, Index: b.group, Values: []*ir.Expr{b.group}}}, "in is not marked as written"},
		"a dim":                   {kir.Block{b.store(b.Dim(&ir.Dim{Name: "N"}))}, "N was not lowered"},
	} {
		if err := b.verify(test.body); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestVerifyFindsRacesInSharedMemory(t *testing.T) {
	b := newBench()
	k, barrier := b.local("k"), &kir.Barrier{}
	read := func(span kir.Span) kir.Stmt {
		return &kir.Load{Dst: []*ir.Var{b.local("v").Var}, From: b.tile, Index: b.group, Span: span}
	}
	write := func(span kir.Span) kir.Stmt {
		return &kir.Store{To: b.tile, Index: b.invocation, Values: []*ir.Expr{b.group}, Span: span}
	}
	add := &kir.Atomic{Op: ir.OpAdd, To: b.tile, Index: b.group, Value: b.group}
	all, low, high := kir.Span{}, kir.Span{Lo: 0, Hi: 4}, kir.Span{Lo: 4, Hi: 8}
	const (
		readAfterWrite = "tile is read with no barrier since it was written"
		writeAfterRead = "tile is written with no barrier since it was read"
	)
	for name, test := range map[string]struct {
		body kir.Block
		want string
	}{
		"parted":                    {kir.Block{write(all), barrier, read(all), barrier, write(all)}, ""},
		"a read after a write":      {kir.Block{write(all), read(all)}, readAfterWrite},
		"a write after a read":      {kir.Block{write(all), barrier, read(all), write(all)}, writeAfterRead},
		"round a loop":              {kir.Block{b.loop(k, b.group, write(all), barrier, read(all))}, writeAfterRead},
		"parted round a loop":       {kir.Block{b.loop(k, b.group, write(all), barrier, read(all), barrier)}, ""},
		"two slabs":                 {kir.Block{b.loop(k, b.group, write(low), barrier, read(low), write(high), barrier, read(high))}, ""},
		"slabs that overlap":        {kir.Block{read(low), write(kir.Span{Lo: 3, Hi: 8})}, writeAfterRead},
		"a barrier in one arm":      {kir.Block{write(all), &kir.If{Cond: b.small(b.group), Then: kir.Block{barrier}}, read(all)}, readAfterWrite},
		"a loop of no passes":       {kir.Block{write(all), b.loop(k, b.group, barrier), read(all)}, readAfterWrite},
		"a break before a barrier":  {kir.Block{b.loop(k, b.group, write(all), &kir.Break{If: b.small(k)}, barrier), read(all)}, readAfterWrite},
		"a barrier for its crews":   {kir.Block{write(all), &kir.Barrier{Only: b.tile}, read(all)}, ""},
		"a barrier for other crews": {kir.Block{write(all), &kir.Barrier{Only: &kir.Memory{Crew: 32}}, read(all)}, readAfterWrite},
		"atomics together":          {kir.Block{b.loop(k, b.group, add)}, ""},
		"an atomic after the clear": {kir.Block{write(all), add}, "changed atomically with no barrier since it was written"},
	} {
		if err := b.verify(test.body); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestPruneKeepsOnlyWhatEffectsNeed(t *testing.T) {
	b := newBench()
	k, sum, idle, total, third := b.local("k"), b.local("sum"), b.local("idle"), b.local("total"), b.local("third")
	load := &kir.Load{Dst: []*ir.Var{b.local("e").Var, b.local("e").Var, third.Var, b.local("e").Var}, From: b.in, Index: b.Apply(ir.OpMul, k, b.Int(4))}
	loop := b.loop(k, b.group, &kir.Break{If: b.small(sum)}, load, &kir.Let{Dst: b.local("unused").Var, Value: k})
	loop.Carries = []kir.Carry{
		{Var: idle.Var, Out: b.local("idle").Var, Init: b.Int(0), Next: b.Apply(ir.OpAdd, idle, k)},
		{Var: sum.Var, Out: total.Var, Init: b.Int(9), Next: b.Apply(ir.OpAdd, sum, third)},
	}
	body := kir.Prune(&b.Table, kir.Block{b.loop(b.local("k"), b.group), loop, b.store(total)})
	if len(body) != 2 || len(loop.Body) != 2 || len(loop.Carries) != 1 || loop.Carries[0].Var != sum.Var {
		t.Errorf("got %d statements, %d in the loop, and the carries %v", len(body), len(loop.Body), loop.Carries)
	}
	if len(load.Dst) != 1 || load.Index.String() != "(k * 4) + 2" {
		t.Errorf("the load takes %d elements at %s", len(load.Dst), load.Index)
	}
	if err := b.verify(body); err != nil {
		t.Error(err)
	}
}

func TestShareNamesWhatIsUsedTwice(t *testing.T) {
	b := newBench()
	const rounds = 30
	e := b.invocation
	for range rounds {
		e = b.Apply(ir.OpMul, e, e)
	}
	// The first use is in a branch, whose names end with it.
	body := kir.Share(&b.Table, kir.Block{&kir.If{Cond: b.small(b.group), Then: kir.Block{b.store(e)}}, b.store(e)}, false)
	if err := b.verify(body); err != nil || len(body) != rounds+2 {
		t.Errorf("got %d statements and %v, want %d", len(body), err, rounds+2)
	}
}

func TestShareHoistsOnlyWhenAsked(t *testing.T) {
	for hoist, want := range map[bool]string{false: "(group * 7) + k", true: "t + k"} {
		b := newBench()
		k := b.local("k")
		store := b.store(b.Apply(ir.OpAdd, b.Apply(ir.OpMul, b.group, b.Int(7)), k))
		loop := b.loop(k, b.group, store)
		if err := b.verify(kir.Share(&b.Table, kir.Block{loop}, hoist)); err != nil || len(loop.Body) != 1 || store.Values[0].String() != want {
			t.Errorf("hoist %v: the loop has %d statements and stores %s; %v", hoist, len(loop.Body), store.Values[0], err)
		}
	}
}
