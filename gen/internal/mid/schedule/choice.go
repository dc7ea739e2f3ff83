package schedule

import "fmt"

// A Kind is a family of schedules for a kernel's first nest.
type Kind uint8

const (
	// The first five are the general schedules of the nests with those patterns, and KindPlain is that of the others.
	KindMap Kind = iota
	KindSweep
	KindColumns
	KindRows
	KindSegments
	KindPlain
	// These are general schedules with other sinks for scatters. KindOwned gives each invocation a copy of a tiny target,
	// KindPrivate each workgroup copies of a small one whose size is dynamic, and KindPooled a large workgroup one of a larger.
	KindOwned
	KindPrivate
	KindPooled
	// KindResident keeps in registers a row that is read several times, and KindStreamed leaves it to the cache.
	KindResident
	KindStreamed
	// KindStaged is that of a staged nest.
	KindStaged
	KindShort
	KindScan
	KindTranspose
	KindMarch
	// KindMatrix and KindSmallMatrix are KindLarge and KindSmall on matrix units.
	KindMatrix
	KindSmallMatrix
	KindLarge
	KindSmall
	// KindFragmentAttention is KindMatrixAttention for devices on which the scores can stay in fragments.
	KindFragmentAttention
	// KindMatrixAttention and KindAttention take an attention in tiles, and KindDecode a few of its rows at a time.
	KindMatrixAttention
	KindAttention
	KindDecode
	KindPairs
	KindMatrixNested
	KindNested
	// These are for nests that work along rows, and have the names of their tilings.
	KindSequence
	KindAffine
	KindNetwork
	KindHistogram
	KindRadix
	KindSelection
	KindStockham
	// KindPortable needs only what every device has. It stays the last.
	KindPortable
)

var kindNames = [...]string{
	"map", "sweep", "columns", "rows", "segments", "plain", "owned", "private", "pooled", "resident", "streamed", "staged",
	"short", "scan", "transpose", "march", "matrix", "smallmatrix", "large", "small",
	"fragmentattention", "matrixattention", "attention", "decode", "pairs", "matrixnested", "nested",
	"sequence", "affine", "network", "histogram", "radix", "selection", "stockham", "portable",
}

func (k Kind) String() string { return kindNames[k] }

// OnMatrixUnits reports whether only devices with those run the kind.
func (k Kind) OnMatrixUnits() bool {
	return k == KindMatrix || k == KindSmallMatrix || k == KindFragmentAttention || k == KindMatrixAttention || k == KindMatrixNested
}

// FloatAtomics says where a variant has the device add floats. Elsewhere it compares and swaps.
type FloatAtomics uint8

const (
	Everywhere FloatAtomics = iota
	// InSharedMemory adds only f32, and suits RADV.
	InSharedMemory
	// Nowhere also has no 64-bit atomics in shared memory.
	Nowhere
)

// A Choice is the free parameters of a schedule. A number that is 0 follows from the kernel.
type Choice struct {
	Kind Kind
	// Aligned takes the dynamic dims along which the schedule wants wide accesses to be multiples of a vector,
	// or on matrix units of the factors in the widest access.
	Aligned bool
	// Peeled keeps wide accesses in rows of any length.
	Peeled bool
	// Padded reads the copies of factors that only some dims have.
	Padded  bool
	Atomics FloatAtomics
	// Frugal keeps a schedule on matrix units to the shared memory that nearly every GPU has.
	Frugal bool
	// Portable keeps a schedule along rows to what every device has.
	Portable bool

	Invocations int
	// Unroll is how much an invocation takes at once: runs of a map or a column, elements of a row, planes of a march, a slab of factors.
	Unroll int
	// Lanes is the size of the team that shares a point's reductions.
	Lanes int
	// High and Wide are as in Contraction, or the rows and columns of a march's block. High is also the Height of Pairs.
	High, Wide int
	// Teams is as in Radix.
	Teams int
}

// IsPortable reports whether the choice is there for the least of devices.
func (c Choice) IsPortable() bool { return c.Portable || c.Kind == KindPortable }

// Stem is the choice's name without its numbers, as in the names of shaders.
func (c Choice) Stem() string {
	stem := c.Kind.String()
	if c.Aligned && c.Kind.OnMatrixUnits() {
		stem += "_aligned"
	} else if c.Aligned {
		stem += "4"
	}
	if c.Peeled {
		stem += "_peeled"
	}
	if c.Padded {
		stem += "_padded"
	}
	if c.Frugal {
		stem += "_frugal"
	}
	if c.Portable {
		stem += "_portable"
	}
	return stem + [...]string{InSharedMemory: "_shared", Nowhere: "_cas"}[c.Atomics]
}

// String spells the choice as tuning files do, such as "rows4 invocations=512 unroll=8".
func (c Choice) String() string {
	text := c.Stem()
	for _, knob := range []struct {
		name  string
		value int
	}{{"invocations", c.Invocations}, {"unroll", c.Unroll}, {"lanes", c.Lanes}, {"high", c.High}, {"wide", c.Wide}, {"teams", c.Teams}} {
		if knob.value != 0 {
			text += fmt.Sprintf(" %s=%d", knob.name, knob.value)
		}
	}
	return text
}
