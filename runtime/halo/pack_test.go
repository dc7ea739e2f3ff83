package halo

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

func TestSchedule(t *testing.T) {
	rows := []int32{0, 2, 3, 4, 5, 7, 8, 9, 11, 20, 21, 22, 23, 24}
	for minRun, want := range map[int]string{
		defaultMinRun: "[{[0] false} {[2 3 4 5] true} {[7 8 9 11] false} {[20 21 22 23 24] true}]",
		3:             "[{[0] false} {[2 3 4 5] true} {[7 8 9] true} {[11] false} {[20 21 22 23 24] true}]",
		math.MaxInt:   fmt.Sprintf("[{%v false}]", rows),
	} {
		if got := fmt.Sprint(newSchedule(rows, minRun)); got != want {
			t.Errorf("runs of %d: got %s, want %s", minRun, got, want)
		}
	}
}

func TestShortRunsJoinAGather(t *testing.T) {
	rows := []int32{0, 1, 2, 3, 5, 7, 8, 9, 10, 12, 20, 21, 22, 23, 24}
	want := "[{[0 1 2 3] true} {[5 7 8 9 10 12] false} {[20 21 22 23 24] true}]"
	if got := fmt.Sprint(newSchedule(rows, defaultMinRun).smoothed(5)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOneRunIsSentInPlace(t *testing.T) {
	owned := []int{0, 1, 2, 3, 4, 5}
	got := pack(newSchedule([]int32{1, 2, 3, 4}, defaultMinRun), owned, make([]int, 4), 1)
	if !slices.Equal(got, owned[1:5]) || &got[0] != &owned[1] {
		t.Errorf("got %v, want the rows of owned themselves", got)
	}
}
