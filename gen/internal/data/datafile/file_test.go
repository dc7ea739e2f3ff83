package datafile

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/modelfile"
	"github.com/kiln/kiln/runtime/plan"
)

// A stacked buffer may have 2^31 elements or more.
func TestArraysAreLimitedByTheirBytes(t *testing.T) {
	stack := modelfile.Tensor{Shape: []int{32, 1 << 14, 1 << 14}, Type: plan.Q4_0}
	if err := checkStored(stack, plan.Q4_0); err != nil {
		t.Error(err)
	}
	if err := checkStored(stack, plan.F32); err == nil || !strings.Contains(err.Error(), "of f32 is past the limit of 17179869184 bytes") {
		t.Errorf("its values gave %v", err)
	}

	// The pages that nothing touches cost nothing.
	const header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2, 1073741824)}"
	start := npyMagic + "\x01\x00" + string([]byte{byte(len(header)), 0}) + header
	file := make([]byte, len(start)+1<<31)
	copy(file, start)
	if got, err := decodeNPY(file, plan.U8); err != nil || got.Len() != 1<<31 {
		t.Errorf("an array of 2^31 bytes gave %v", err)
	}
}
