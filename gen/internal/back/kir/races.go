package kir

import (
	"fmt"
	"maps"
	"slices"
)

// An accessKind is a way to touch memory. Accesses of one kind never conflict: a schedule gives each element one storer.
type accessKind uint8

const (
	reads accessKind = iota
	stores
	combines
	// owns reads or stores an element that the invocation has to itself.
	owns
)

func (k accessKind) unlessOwn(own bool) accessKind {
	if own {
		return owns
	}
	return k
}

// An access is what some invocation may have done to shared memory.
type access struct {
	memory *Memory
	kind   accessKind
	span   Span
}

// An accessSet has the accesses since the last barrier, on any path to a statement.
type accessSet map[access]bool

func (s Span) overlaps(other Span) bool {
	return s == Span{} || other == Span{} || s.Lo < other.Hi && other.Lo < s.Hi
}

// A race is two accesses with no barrier between them.
type race struct{ earlier, later access }

func (r race) String() string {
	verbs := [...]string{reads: "read", stores: "written", combines: "changed atomically", owns: "used as an invocation's own"}
	return fmt.Sprintf("%s is %s with no barrier since it was %s", r.later.memory, verbs[r.later.kind], verbs[r.earlier.kind])
}

// A raceFinder finds what lavapipe hides by running a workgroup's invocations in step.
type raceFinder struct {
	*verifier
	shared []*Memory
	// leaving has the accesses with which a Break may leave the innermost loop.
	leaving accessSet
}

// block adds the accesses of a block to pending, or starts again after a barrier.
func (f *raceFinder) block(block Block, pending accessSet) {
	for _, stmt := range block {
		switch s := stmt.(type) {
		case *Barrier:
			maps.DeleteFunc(pending, func(earlier access, _ bool) bool { return s.Only == nil || earlier.memory == s.Only })
		case *Load:
			f.touch(access{s.From, reads.unlessOwn(s.Own), s.Span}, pending)
		case *Store:
			f.touch(access{s.To, stores.unlessOwn(s.Own), s.Span}, pending)
		case *Atomic:
			f.touch(access{s.To, combines, Span{}}, pending)
			if s.Compensated() {
				f.touch(access{s.To.Residual, combines, Span{}}, pending)
			}
		case *Rank:
			f.touch(access{s.Counts, combines, Span{}}, pending)
		case *Claim:
			f.touch(access{s.Tags, combines, Span{}}, pending)
		case *MatrixLoad:
			f.touch(access{s.From.Memory, reads, s.From.Span}, pending)
		case *MatrixMulAdd:
			f.touch(access{s.Left.Memory, reads, s.Left.Span}, pending)
			f.touch(access{s.Right.Memory, reads, s.Right.Span}, pending)
		case *MatrixScale:
			f.touch(access{s.By.Memory, reads, s.By.Span}, pending)
		case *MatrixStore:
			f.touch(access{s.To.Memory, stores, s.To.Span}, pending)
		case *EachElement:
			f.block(s.Body, pending)
		case *Break:
			maps.Copy(f.leaving, pending)
		case *If:
			otherwise := maps.Clone(pending)
			f.block(s.Then, pending)
			f.block(s.Else, otherwise)
			maps.Copy(pending, otherwise)
		case *For:
			f.loop(s, pending)
		}
	}
}

// loop runs the body again for as long as its end brings new accesses round to its start. It may also make no pass.
func (f *raceFinder) loop(loop *For, pending accessSet) {
	outer := f.leaving
	f.leaving = accessSet{}
	for known := -1; len(pending) > known; {
		known = len(pending)
		pass := maps.Clone(pending)
		f.block(loop.Body, pass)
		maps.Copy(pending, pass)
	}
	maps.Copy(pending, f.leaving)
	f.leaving = outer
}

func (f *raceFinder) touch(later access, pending accessSet) {
	if !slices.Contains(f.shared, later.memory) {
		return
	}
	for earlier := range pending {
		conflicts := earlier.memory == later.memory && earlier.kind != later.kind && earlier.span.overlaps(later.span)
		f.check(!conflicts, "%s", race{earlier, later})
	}
	pending[later] = true
}
