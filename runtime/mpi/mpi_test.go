package mpi_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/mpi"
)

func TestUnderMPI(t *testing.T) {
	mpitest.Run(t, mpitest.Usual, func(t *testing.T, world mpi.Comm) {
		// Memory that MPI holds must survive collections, and Go must keep its signals.
		defer debug.SetGCPercent(debug.SetGCPercent(1))
		if !panics(func() { *nowhere = 1 }) {
			t.Error("a nil dereference did not panic")
		}
		testComm(t, world)
		var r mpi.Reducer
		data := make([]byte, 64)
		if n := mpitest.Allocs(func() { check(t, r.AllReduce(world, data, func(_, _ []byte) {})) }); n > 0 {
			t.Errorf("a warm all-reduce allocates %v times", n)
		}
	})
}

// With -pmi-port, only the library learns the size of the job.
func TestLauncherThatHidesTheSize(t *testing.T) {
	mpitest.Run(t, []mpitest.Job{{Launcher: mpitest.MPICHByPort, Ranks: 3}}, func(t *testing.T, world mpi.Comm) {
		if world.Size() != 3 {
			t.Errorf("this is rank %d of %d", world.Rank(), world.Size())
		}
		testAllReduce(t, world)
	})
}

var nowhere *int

func panics(f func()) (did bool) {
	defer func() { did = recover() != nil }()
	f()
	return false
}

func TestInProcess(t *testing.T) {
	for ranks := 1; ranks <= 9; ranks++ {
		mpitest.InProcess(ranks, func(world mpi.Comm) { testComm(t, world) })
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func testComm(t *testing.T, world mpi.Comm) {
	for _, test := range []func(*testing.T, mpi.Comm){testRing, testShortMessage, testAllocated, testDeliver, testAllReduce, testAgree, testGather, testBadRequests, testConcurrentDups} {
		test(t, world)
	}
}

// Every rank sends before any receives, which blocking sends of this size would not survive.
func testRing(t *testing.T, c mpi.Comm) {
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	for _, size := range []int{0, 1, 1 << 20} {
		first, second := make([]byte, size), make([]byte, size)
		check(t, c.Wait([]mpi.Request{
			c.Send(next, bytes.Repeat([]byte{byte(c.Rank())}, size)), c.Send(next, bytes.Repeat([]byte{99}, size)),
			c.Receive(previous, first), c.Receive(previous, second),
		}))
		if bytes.Count(first, []byte{byte(previous)}) != size || bytes.Count(second, []byte{99}) != size {
			t.Errorf("rank %d: messages of %d bytes arrived wrong or out of order", c.Rank(), size)
		}
	}
}

func testShortMessage(t *testing.T, c mpi.Comm) {
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	for _, message := range []string{"abcde", "xy", ""} {
		got, want := []byte("......"), (message + "......")[:6]
		check(t, c.Wait([]mpi.Request{c.Send(next, []byte(message)), c.Receive(previous, got)}))
		if string(got) != want {
			t.Errorf("rank %d got %q, want %q", c.Rank(), got, want)
		}
	}
}

func testAllocated(t *testing.T, c mpi.Comm) {
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	data := mpi.Alloc[byte](4)
	defer mpi.Free(data)
	data[1] = byte(1 + c.Rank())
	check(t, c.Wait([]mpi.Request{c.Send(next, data[1:2]), c.Receive(previous, data[2:])}))
	if want := []byte{0, byte(1 + c.Rank()), byte(1 + previous), 0}; !bytes.Equal(data, want) {
		t.Errorf("rank %d has %v, want %v", c.Rank(), data, want)
	}
}

func testDeliver(t *testing.T, c mpi.Comm) {
	for round := range 4 {
		sends := func(from, to int) bool { return (from+2*to+round)%3 == 0 }
		var out, want []mpi.Message
		for peer := range c.Size() {
			if sends(c.Rank(), peer) {
				out = append(out, mpi.Message{Peer: peer, Data: fmt.Append(nil, round, c.Rank(), peer)})
			}
			if sends(peer, c.Rank()) {
				want = append(want, mpi.Message{Peer: peer, Data: fmt.Append(nil, round, peer, c.Rank())})
			}
		}
		got, err := c.Deliver(out)
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("rank %d got %v, %v; want %v", c.Rank(), got, err, want)
		}
	}
}

// Joining strings is associative but not commutative, so it shows the order.
func testAllReduce(t *testing.T, c mpi.Comm) {
	data := make([]byte, c.Size()+1)
	data[0] = 'a' + byte(c.Rank())
	check(t, new(mpi.Reducer).AllReduce(c, data, func(low, high []byte) { copy(low[bytes.IndexByte(low, 0):], high) }))
	if want := "abcdefghi"[:c.Size()] + "\x00"; string(data) != want {
		t.Errorf("rank %d got %q, want %q", c.Rank(), data, want)
	}
}

func testAgree(t *testing.T, c mpi.Comm) {
	check(t, mpi.Agree(c, nil))
	first := c.Size() / 2
	var mine error
	if c.Rank() >= first {
		mine = fmt.Errorf("disk %d is full", c.Rank())
	}
	err := mpi.Agree(c, mine)
	if want := fmt.Sprintf("disk %d is full", first); err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("rank %d got %v, want %s", c.Rank(), err, want)
	}
	if errors.Is(err, mine) != (c.Rank() == first) {
		t.Errorf("rank %d: %v wraps the wrong error", c.Rank(), err)
	}
}

func testGather(t *testing.T, c mpi.Comm) {
	got, err := mpi.Gather(c, bytes.Repeat([]byte{7}, c.Rank()))
	var want [][]byte
	for rank := 0; rank < c.Size() && c.Rank() == 0; rank++ {
		want = append(want, bytes.Repeat([]byte{7}, rank))
	}
	if err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("rank %d got %v, %v; want %v", c.Rank(), got, err, want)
	}
}

func testBadRequests(t *testing.T, c mpi.Comm) {
	for _, peer := range []int{-1, c.Size()} {
		if c.Wait([]mpi.Request{c.Send(peer, nil)}) == nil || c.Wait([]mpi.Request{c.Receive(peer, nil)}) == nil {
			t.Errorf("rank %d was accepted as a peer", peer)
		}
		if _, err := c.Deliver([]mpi.Message{{Peer: peer}}); err == nil {
			t.Errorf("a delivery to rank %d was accepted", peer)
		}
	}
	if c.Size() > 1 && c.Rank() == 0 {
		check(t, c.Wait([]mpi.Request{c.Send(1, make([]byte, 8))}))
	} else if c.Rank() == 1 && c.Wait([]mpi.Request{c.Receive(0, make([]byte, 4))}) == nil {
		t.Error("a truncated message was accepted")
	}
}

func testConcurrentDups(t *testing.T, c mpi.Comm) {
	var wg sync.WaitGroup
	for range 3 {
		dup, err := c.Dup()
		if err != nil {
			t.Error(err)
			return
		}
		wg.Go(func() {
			testAllReduce(t, dup)
			testDeliver(t, dup)
			check(t, dup.Close())
		})
	}
	wg.Wait()
}

// The other ranks wait for a message that rank 1 never sends. Only the launcher can end them.
func testLostRank(t *testing.T, launcher mpitest.Launcher, lose func() error) {
	if mpitest.IsRank() {
		t.Fatal(mpi.Run(func(world mpi.Comm) error {
			if world.Rank() == 1 {
				fmt.Println("rank 1 goes")
				return lose()
			}
			return world.Wait([]mpi.Request{world.Receive(1, make([]byte, 1))})
		}))
	}
	t.Parallel()
	mpitest.MustEnd(t, launcher.Self(t, 3), "rank 1 goes")
}

// A rank may go on after Run, as one that writes the results does.
func TestRankOutlivesTheOthers(t *testing.T) {
	mpitest.Run(t, []mpitest.Job{{Launcher: mpitest.OpenMPI, Ranks: 2}, {Launcher: mpitest.MPICH, Ranks: 2}}, func(t *testing.T, world mpi.Comm) {
		if world.Rank() == 0 {
			t.Cleanup(func() { time.Sleep(300 * time.Millisecond) })
		}
	})
}

func kill() error {
	self, err := os.FindProcess(os.Getpid())
	return errors.Join(err, self.Kill())
}

func TestKilledRankEndsTheJob(t *testing.T)      { testLostRank(t, mpitest.OpenMPI, kill) }
func TestKilledRankEndsTheMPICHJob(t *testing.T) { testLostRank(t, mpitest.MPICH, kill) }

func TestFailedRankEndsTheJob(t *testing.T) {
	testLostRank(t, mpitest.OpenMPI, func() error { return errors.New("no input") })
}

func TestFailedRankEndsTheMPICHJob(t *testing.T) {
	testLostRank(t, mpitest.MPICH, func() error { return errors.New("no input") })
}

func TestWrongLibrary(t *testing.T) {
	if mpitest.IsRank() {
		err := mpi.Run(func(mpi.Comm) error { return nil })
		t.Fatalf("unavailable=%t: %v", errors.Is(err, mpi.ErrUnavailable), err)
	}
	t.Run("missing", func(t *testing.T) {
		t.Setenv("KILN_MPI_LIBRARY", "libnothing.so")
		mpitest.MustEnd(t, mpitest.OpenMPI.Self(t, 1), "unavailable=true", "cannot load libnothing.so")
	})
	t.Run("of another launcher", func(t *testing.T) {
		t.Setenv("KILN_MPI_LIBRARY", "libmpi.so.40")
		for _, launcher := range []mpitest.Launcher{mpitest.MPICH, mpitest.MPICHByPort} {
			mpitest.MustEnd(t, launcher.Self(t, 2), "unavailable=true", "started 2 ranks, but the library sees 1")
		}
	})
}
