package plan

// A Partition says how a distributed plan is split: each rank holds one contiguous block of the rows of a dim.
type Partition struct {
	// Dim is the index of the dim that is split. It keeps its global value.
	Dim int
	// Start, Length, Rank and Ranks are the hidden dims that hold this rank's first row,
	// its number of rows, its rank and the number of ranks.
	Start, Length, Rank, Ranks int
	// Split names the buffers and matrices, of those that the host sees, of which a rank holds one block.
	Split []string
	Halos []Halo
}

// A Halo is a list of rows that a rank reads but may not own: its ghosts.
//
// With a Matrix, they are the columns outside the block in which that matrix has entries, in ascending order.
// Without, they are the Before rows that precede the block and then the After rows that follow it.
type Halo struct {
	Before, After int
	Edge          Edge

	// Matrix names a square csr matrix. It keeps the entries in the block's own columns, numbered from
	// the block's start. The others go to the matrix named Outer, whose columns are the ghosts.
	Matrix, Outer string
	// Ghosts is the hidden dim that counts a matrix's ghosts, and Columns names the hidden i32 buffer that lists them.
	Ghosts  int
	Columns string

	// Sends is the hidden dim that counts the rows that this rank packs for the exchange,
	// and Rows names the hidden i32 buffer that lists them, numbered from the block's start.
	Sends int
	Rows  string
}

// An Edge says which row stands for a ghost that lies outside the split dim.
type Edge uint8

// The edges. With Open no row does, and kernels ignore the ghost.
const (
	Open Edge = iota
	Clamp
	Wrap
	Mirror
)

// Comm says what a Communicate step does.
type Comm struct {
	Op CommOp
	// Halos has an index into Partition.Halos for each buffer of a Post or a Complete.
	Halos []int
	// Combines says how an AllReduce combines each of its buffers.
	Combines []Combine
}

// A CommOp is a kind of Communicate step.
type CommOp uint8

const (
	// Post starts to send Reads, which hold packed rows. The next Communicate step is the matching Complete.
	Post CommOp = iota
	// Complete waits for the ghosts and puts them in Writes.
	Complete
	// AllReduce combines each of Reads over all ranks, element by element and in one message, into Writes.
	AllReduce
)

// A Combine is a way in which two ranks' elements become one.
type Combine uint8

// The combines. CombineMin and CombineMax give NaN if either element is NaN.
const (
	CombineAdd Combine = iota
	CombineMul
	CombineMin
	CombineMax
	CombineAnd
	CombineOr
	CombineXor
	// CombineWinner takes an i32 index from the lowest rank whose element of the buffer before
	// it won that buffer's CombineMin or CombineMax. A rank without points has the index -1.
	CombineWinner
)
