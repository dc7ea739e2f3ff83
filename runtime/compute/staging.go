package compute

import (
	"context"
	"errors"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
)

// Large transfers pass through the two halves of a staging area in turn: the host copies one while the device copies the other.
const (
	stagingAreas  = 4
	halfBytes     = 8 << 20
	minChunkBytes = 512 << 10
)

type stagingArea struct {
	allocation
	used bool
}

func (e *engine) newStagingArea() (*stagingArea, error) {
	a, err := e.alloc(2*halfBytes, backend.Host, allocation{})
	return &stagingArea{allocation: a}, err
}

func (e *engine) withStaging(use func(*stagingArea) error) error {
	return e.staging.With(func(area *stagingArea) error {
		e.parent.stats.Staging.Count(area.used)
		area.used = true
		return use(area)
	})
}

// chunk returns the kth piece of a transfer of size bytes: its offset, and its place in the area, which is empty past the end.
func (a *stagingArea) chunk(k int, size int64) (int64, backend.Region) {
	// A transfer takes at least four chunks if they are worth a submission, so that most of it overlaps.
	step := min(max(derive.RoundUp(size/4, 4096), minChunkBytes), halfBytes)
	offset := int64(k) * step
	return offset, a.region(0).Slice(int64(k%2)*halfBytes, max(min(step, size-offset), 0))
}

// upload and download wait for all the seat's work. They cannot be given up.

func (s *seat) upload(to backend.Region, data []byte) error {
	return s.engine.withStaging(func(area *stagingArea) error { return s.uploadThrough(area, to, data) })
}

func (s *seat) download(from backend.Region, data []byte) error {
	return s.engine.withStaging(func(area *stagingArea) error { return s.downloadThrough(area, from, data) })
}

func (s *seat) uploadThrough(area *stagingArea, to backend.Region, data []byte) (err error) {
	ctx := context.Background()
	var users [2]backend.Ticket
	for k := 0; err == nil; k++ {
		offset, half := area.chunk(k, to.Size)
		if half.Size == 0 {
			break
		}
		if err = s.await(ctx, users[k%2]); err == nil {
			s.copier.Copy(half.Bytes(), data[offset:][:half.Size])
			err = s.submitWith(ctx, backend.Op{Kind: backend.Copy, From: half, To: to.Slice(offset, half.Size)})
			users[k%2] = s.last
		}
	}
	// Whatever happened, the device must be done with the area before it goes back.
	return errors.Join(err, s.await(ctx, s.last))
}

func (s *seat) downloadThrough(area *stagingArea, from backend.Region, data []byte) (err error) {
	ctx := context.Background()
	request := func(k int) error {
		offset, half := area.chunk(k, from.Size)
		if half.Size == 0 {
			return nil
		}
		return s.submitWith(ctx, backend.Op{Kind: backend.Copy, From: from.Slice(offset, half.Size), To: half})
	}
	err = request(0)
	for k := 0; err == nil; k++ {
		offset, half := area.chunk(k, from.Size)
		if half.Size == 0 {
			break
		}
		arrival := s.last
		if err = errors.Join(request(k+1), s.await(ctx, arrival)); err == nil {
			s.copier.Copy(data[offset:][:half.Size], half.Bytes())
		}
	}
	return errors.Join(err, s.await(ctx, s.last))
}
