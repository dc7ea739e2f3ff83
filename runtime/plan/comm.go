package plan

// Comm says what a Communicate step does.
type Comm struct{}

// Partition says how a distributed plan is split over ranks.
type Partition struct{}
