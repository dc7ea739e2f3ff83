package plan

// A Program is a list of steps. Its start is ordered after all earlier work of the
// instance, and its end before all later work.
type Program struct {
	Name  string
	Steps []Step
	// GoSteps, if not nil, replaces Steps on the Go loops. Both have the same Communicate steps.
	GoSteps []Step
	// Alternative, if not nil, replaces Steps on Vulkan at some dims.
	Alternative *Alternative
}

// An Alternative is steps that are faster at the dims where If holds. Their temps are empty at the others.
type Alternative struct {
	If    Expr
	Steps []Step
}

// VulkanSteps returns those that Vulkan devices take at the dims of env.
func (p *Program) VulkanSteps(env *Env) []Step {
	if p.Alternative != nil && p.Alternative.If.Eval(env) != 0 {
		return p.Alternative.Steps
	}
	return p.Steps
}

// A Step is a Dispatch, Fill, Copy, Barrier, Loop or Communicate. Steps between
// two barriers may run in any order, or at once. Buffers are indexes into Plan.Buffers.
type Step interface{ step() }

// Dispatch runs a kernel with Buffers[i] at binding i.
type Dispatch struct {
	Kernel  int
	Buffers []int
	Slices  []Slice
}

// Fill sets every 32-bit word of a buffer to Word, which is 0 for types of other sizes.
type Fill struct {
	Buffer int
	Word   uint32
}

// Copy copies between two buffers of the same size.
type Copy struct {
	From, To int
	// Sliced has only the slice of From at Index copied, along its first axis. If there is none such, To gets arbitrary bytes.
	Sliced bool
	Index  Expr
}

// Barrier orders all earlier steps before all later ones.
type Barrier struct{}

// Loop runs Body Count times. Loops have no implied barriers; the plan puts one before a loop and at the end of its body.
type Loop struct {
	Count Expr
	Body  []Step
	// Swaps trade their storage after each pass. When the loop ends after an odd number of passes, the
	// runtime trades them back, copies Spare to Home and adds a barrier.
	Swaps []Swap
	// Rotations are only in loops that do not stop. The runtime restores them when the loop ends.
	Rotations []Rotation
	// Stops says that the loop may end early. The runtime sets its status word to Unset before Test;
	// pass p then runs only if p is less than that word.
	Stops bool
	// Test runs once before the first pass, if Count is positive, and ends in a barrier. It decides a while condition.
	Test []Step
	// Guarded says that the body does no harm in passes past the stop, because its kernels read the word
	// and return. The runtime may then submit several passes before it looks.
	Guarded bool
}

// A Swap is a value carried round a loop that cannot be updated in place: the body reads Home and writes Spare.
type Swap struct{ Home, Spare int }

// Communicate is a collective step between ranks. The plan puts a barrier on each side.
type Communicate struct {
	Comm          Comm
	Reads, Writes []int
}

func (Dispatch) step()    {}
func (Fill) step()        {}
func (Copy) step()        {}
func (Barrier) step()     {}
func (Loop) step()        {}
func (Communicate) step() {}
