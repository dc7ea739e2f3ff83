package team

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

type jobFunc func(member, lo, hi int)

func (f jobFunc) Do(member, lo, hi int) { f(member, lo, hi) }

func TestEachItemIsDoneOnce(t *testing.T) {
	team := New(4)
	defer team.Close()
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			for n := range 300 {
				// The race detector sees it if two calls share an item or a member.
				done, calls := make([]int, n), make([]int, team.Size())
				team.Run(jobFunc(func(member, lo, hi int) {
					calls[member]++
					for i := lo; i < hi; i++ {
						done[i]++
					}
				}), n, 1+n%5)
				if !slices.Equal(done, slices.Repeat([]int{1}, n)) {
					t.Errorf("%d items: %v", n, done)
				}
			}
		})
	}
	callers.Wait()
}

func TestSleepingHelpersWakeUp(t *testing.T) {
	team := New(3)
	defer team.Close()
	for range 3 {
		// No piece ends until all three have begun.
		var meeting sync.WaitGroup
		meeting.Add(3)
		team.Run(jobFunc(func(int, int, int) {
			meeting.Done()
			meeting.Wait()
		}), 3, 1)
		time.Sleep(20 * spinTime)
	}
}

func TestCopy(t *testing.T) {
	c := Copier{Team: New(3)}
	defer c.Team.Close()
	src := make([]byte, 5*copyGrain+3)
	rand.NewChaCha8([32]byte{}).Read(src)
	dst := make([]byte, len(src))
	if c.Copy(dst, src); !bytes.Equal(dst, src) {
		t.Error("the copy differs")
	}
}
