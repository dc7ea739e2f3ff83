package lru

import (
	"slices"
	"testing"
)

func TestEviction(t *testing.T) {
	var released []string
	c := New(3, 10, func(v string) { released = append(released, v) })
	add := func(key string, weight, wantDropped int) {
		t.Helper()
		if dropped := c.Add([]byte(key), key, weight); dropped != wantDropped {
			t.Errorf("adding %s dropped %d, want %d", key, dropped, wantDropped)
		}
	}
	add("a", 1, 0)
	add("b", 1, 0)
	add("c", 1, 0)
	if v, ok := c.Get([]byte("a")); !ok || v != "a" {
		t.Errorf("got %q, %t", v, ok)
	}
	add("d", 1, 1)
	add("e", 9, 2)
	add("f", 99, 2)
	if _, ok := c.Get([]byte("a")); ok {
		t.Error("a is still there")
	}
	c.Clear()
	if want := []string{"b", "c", "a", "d", "e", "f"}; !slices.Equal(released, want) {
		t.Errorf("released %v, want %v", released, want)
	}
}

func TestKeysAreCopiedOnlyByAdd(t *testing.T) {
	c, key := New[int](2, 2, nil), make([]byte, 1000)
	c.Add(key, 7, 1)
	key[0] = 1
	key = make([]byte, 1000)
	allocs := testing.AllocsPerRun(10, func() {
		if v, _ := c.Get(key); v != 7 {
			t.Errorf("got %d", v)
		}
	})
	if allocs != 0 {
		t.Errorf("a lookup makes %v allocations", allocs)
	}
}
