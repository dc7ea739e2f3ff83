package compute

import (
	"slices"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/plan"
)

// faultState tracks the faults that no call has returned yet. Status word 0 gathers them on the device.
type faultState struct {
	// suspect says that a run may have faulted since the host last looked.
	suspect bool
	// earlier holds the word as it was before the current run, in case that run is given up.
	earlier allocation
	undo    undo
	// unagreed is a fault that a Read has returned on this rank alone. The next collective wait gives it to all.
	unagreed *FaultError
}

// An undo says how to take back the faults of the current run.
type undo uint8

const (
	undoNothing    undo = iota // it has not begun
	undoByClearing             // no earlier run can have left a fault
	undoByCopying              // from earlier
)

// takeFault returns the fault in the status as last fetched, and clears it.
func (in *Instance) takeFault() error {
	if !in.suspect {
		return nil
	}
	word := in.statusWord(0)
	if word == plan.Unset {
		in.suspect = false
		return nil
	}
	in.clearFault()
	if int64(word) >= int64(len(in.plan.Sites)) {
		return invalid("%s: a kernel reports fault %d, which the plan does not have", in.plan.Name, word)
	}
	site := in.plan.Sites[word]
	return &FaultError{Fault: site.Fault, Rule: site.Rule, Buffer: site.Buffer}
}

func (in *Instance) clearFault() {
	in.transfer(in.rearmOp(0))
	in.suspect = false
}

// withFault calls read, and then returns the fault of the runs so far. The status rides with read's own submission.
func (in *Instance) withFault(read func() error) error {
	if !in.suspect {
		return read()
	}
	if err := in.reserveMirror(in.status); err != nil {
		return err
	}
	in.transfer(in.mirrorOp(in.status))
	if err := read(); err != nil {
		return err
	}
	if err := in.drain(in.ctx); err != nil {
		return err
	}
	err := in.takeFault()
	if fault, ok := err.(*FaultError); ok && in.group != nil {
		in.unagreed = in.firstFault(in.unagreed, fault)
	}
	return err
}

// takeAllFaults is takeFault for a collective call.
func (in *Instance) takeAllFaults() error {
	err, unagreed := in.takeFault(), in.unagreed
	fault, isFault := err.(*FaultError)
	if unagreed == nil || err != nil && !isFault {
		return err
	}
	in.unagreed = nil
	return in.firstFault(fault, unagreed)
}

// firstFault returns the one of a and b that comes first in the spec. Only a may be nil.
func (in *Instance) firstFault(a, b *FaultError) *FaultError {
	site := func(e *FaultError) int { return slices.Index(in.plan.Sites, plan.Site(*e)) }
	if a != nil && site(a) < site(b) {
		return a
	}
	return b
}

// saveFaults sets aside the faults of the runs in flight.
func (in *Instance) saveFaults() (err error) {
	if !in.suspect {
		in.undo = undoByClearing
		return nil
	}
	if in.earlier.Memory == nil {
		if in.earlier, err = in.engine.alloc(4, backend.Local, allocation{}); err != nil {
			return err
		}
	}
	in.transfer(backend.Op{Kind: backend.Copy, From: in.rearmOp(0).To, To: in.earlier.region(4)})
	in.undo = undoByCopying
	return nil
}

// restoreFaults drops the faults since saveFaults. Those of a run that was given up must not be charged to the next.
func (in *Instance) restoreFaults() {
	switch {
	case !in.suspect:
	case in.undo == undoByClearing:
		in.clearFault()
	case in.undo == undoByCopying:
		in.transfer(backend.Op{Kind: backend.Copy, From: in.earlier.region(4), To: in.rearmOp(0).To})
	}
}
