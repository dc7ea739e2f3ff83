// Package target holds the numbers by which the optimiser knows a kind of hardware. They decide only speed: any values give right results.
package target

import "github.com/kiln/kiln/gen/internal/ir"

// A Machine is what splitting and fusion need to know of a GPU or a CPU.
type Machine struct {
	Name string
	// BusyPoints is the number of independent results that keeps it busy, and BusyProduct that of a tiled contraction.
	BusyPoints, BusyProduct int
	// BusyRows is the number of rows that keeps it busy with one workgroup each.
	BusyRows int
	// FewRows takes a dynamic number of rows to be fewer than that.
	FewRows bool
	// LongRow is the length from which a few rows are worth a second dispatch.
	LongRow int
	// Recomputable is the number of points that every workgroup may reduce for itself.
	Recomputable int
	// MaxPartials bounds the partial results of a reduction, and so the work of finishing it.
	MaxPartials int
	// PointsPerPartial is the least work that is worth a partial result, and TermsPerPartial the least part of one column.
	PointsPerPartial, TermsPerPartial int
	// ScanChunk is the least part of a scan's row that is worth a workgroup of its own.
	ScanChunk int
	// ShortSort is the length up to which a row of 32-bit keys is sorted in one piece, and SortChunk the share of a longer one that is.
	ShortSort, SortChunk int
	// ShortFFT is the length up to which a row of f32 is transformed in one pass, and FFTPass the largest factor that a pass of a longer one takes.
	ShortFFT, FFTPass int
	// SearchBlock is the number of a product's results of which a search for the top K keeps only the best.
	SearchBlock int
	// SmallNest is the number of points up to which a launch costs more than a poor schedule.
	SmallNest int
	// MostStored is the number of elements from which a temp is computed in slices, and MostReduced that for one that
	// reductions read. A slice has about a quarter of the second.
	MostStored, MostReduced int
	// RegisterTiles says that a contraction keeps its f32 sums in registers, which leaves no room to bound their error.
	RegisterTiles bool
	// ProductsPerCopy is the number of narrow products that each factor must be in to be worth a copy to padded rows.
	ProductsPerCopy int
	// WidensHalves says that one instruction converts an f16, a subnormal one too.
	WidensHalves bool
	// LeastPipeline is the number of points from which a grid gains by a pipeline, or 0 if none does.
	LeastPipeline int
	// ShortAxis is the extent up to which a pipeline writes out an axis.
	ShortAxis int
	// LaunchElements is how many elements a workgroup reads in about the time of a launch, or 0 if launches cost too little to trade work for.
	LaunchElements int
	// Multiprocessors is the number of its units that each hold some workgroups.
	Multiprocessors int
}

// A GPU is what schedules need to know of one.
type GPU struct {
	Machine
	// BusyLanes is the number of invocations from which it hides its latency, and BusyTiles that of a contraction's tiles.
	BusyLanes, BusyTiles int
	// SharedBytes is the shared memory that a workgroup on its matrix units may have.
	SharedBytes int
	// ResidentGroups is about the number of workgroups that it holds at a time.
	ResidentGroups int
	// LineLanes is the number of neighbouring invocations whose scalar accesses fill a cache line.
	LineLanes int
	// TinyNest is the number of points up to which each gets its own invocation.
	TinyNest int
	// PrivatePoints is the number of points past which a scatter gains by a copy of its target in shared memory.
	PrivatePoints int
	// OwnedTerms is the most terms that an invocation's own copy of one adds to a float sum. More than 1,024 would break docs/accuracy.md.
	OwnedTerms int
}

// Vulkan returns the numbers for all Vulkan devices. They were measured on an H100 and an H200.
func Vulkan() *GPU {
	return &GPU{
		Machine: Machine{
			Name: "Vulkan", BusyPoints: 1 << 17, BusyProduct: 1 << 20, BusyRows: 128, LongRow: 1 << 15, Recomputable: 4096,
			MaxPartials: 1024, PointsPerPartial: 2048, TermsPerPartial: 64, ScanChunk: 8192, SmallNest: 1 << 14,
			ShortSort: 2048, SortChunk: 4096, ShortFFT: 4096, FFTPass: 512, SearchBlock: 128, MostStored: 1 << 30, MostReduced: 1 << 30,
			RegisterTiles: true, ProductsPerCopy: 768,
			LeastPipeline: 1 << 12, ShortAxis: 27, Multiprocessors: 132, LaunchElements: 1 << 15, WidensHalves: true,
		},
		BusyLanes: 1 << 15, BusyTiles: 100, SharedBytes: 48 << 10, ResidentGroups: 1024, LineLanes: 32, TinyNest: 1 << 12, PrivatePoints: 1 << 14, OwnedTerms: 1024,
	}
}

// CPU returns the numbers for the Go loops. An item of theirs is a tile of about a thousand points, so a GPU's
// splits also give a hundred cores their work. Contractions have larger tiles, and sum in f64.
func CPU() *Machine {
	cpu := Vulkan().Machine
	cpu.Name, cpu.BusyProduct, cpu.RegisterTiles, cpu.LeastPipeline = "the Go loops", 1<<16, false, 0
	cpu.WidensHalves = false
	// Each chunk of a sort writes whole cache lines for most digits.
	cpu.SortChunk = 1 << 16
	cpu.LaunchElements = 0
	// The loops have no attention in one pass, but a few million scores at a time keep every core busy.
	cpu.MostReduced = 1 << 24
	return &cpu
}

// What Vulkan guarantees, or kiln's shaders assume, on every device.
const (
	// LeastInvocations is the workgroup size that every device has, and MostInvocations the largest that kiln asks for.
	LeastInvocations = 128
	MostInvocations  = 1024
	// LeastShared is the bytes of shared memory that every device has.
	LeastShared = 16 << 10
	// UsualInvocations and UsualShared are what nearly every GPU has.
	UsualInvocations = 512
	UsualShared      = 32 << 10
	// Vector is the number of elements in a wide access.
	Vector = 4
	// RunBytes is the size of the widest access.
	RunBytes = 16
	// WideRun is the number of 16-bit elements in it.
	WideRun = RunBytes / 2
	// MaxBuffers leaves two of a kernel's 30 bindings to the params and the status.
	MaxBuffers = 28
	// ScanTile divides the size of every chunk of a scan along rows.
	ScanTile = 1024
	// TileTerms is the most terms that a contraction adds to an f32 sum in a register before it starts a new block.
	// The rest of the error that docs/accuracy.md allows is left to the sum of the blocks.
	TileTerms = 1024
	// MaxLoopPasses is the number of passes after which lavapipe ends an invocation's loops.
	MaxLoopPasses = 1<<16 - 1
)

// ByHalves reports whether two 32-bit atomics can combine a 64-bit value into an element.
func ByHalves(op ir.Op, t ir.Type) bool {
	return t.IsInteger() && t.Size() == 8 && (op == ir.OpAdd || op == ir.OpAnd || op == ir.OpOr || op == ir.OpXor)
}

// Elements returns how many elements of a size in bytes fit where some number of 32-bit ones do.
func Elements(words, size int) int { return words * 4 / size }
