package vulkan

import (
	"sync"
	"time"

	"github.com/kiln/kiln/runtime/internal/vk"
)

// holdTime bounds how long commands wait for others to share their submission.
const holdTime = 200 * time.Microsecond

// A submitter is the device's one queue, which orders all instances' uses of shared buffers.
// A GPU idles for about 10 µs between submissions, so runs that follow one another go together.
type submitter struct {
	mu    sync.Mutex
	api   *vk.API
	queue vk.Queue
	held  []vk.CommandBuffer
	timer *time.Timer
	// lost is the failure of a submission with held commands, whose owners were told that all was well.
	lost error
}

func newSubmitter(api *vk.API, queue vk.Queue) *submitter {
	s := &submitter{api: api, queue: queue}
	s.timer = time.AfterFunc(holdTime, s.release)
	return s
}

// submit submits buffers after all that is held. With hold, and without a fence, it may do so a little later.
func (s *submitter) submit(buffers []vk.CommandBuffer, fence vk.Fence, hold bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost != nil {
		return s.lost
	}
	earlier := len(s.held)
	s.held = append(s.held, buffers...)
	if hold && fence == 0 {
		if earlier == 0 {
			s.timer.Reset(holdTime)
		}
		return nil
	}
	err := s.api.QueueSubmit(s.queue, s.held, fence)
	if s.held = s.held[:0]; earlier > 0 {
		s.lost = err
	}
	return err
}

// release submits what is held. Nothing is once all work has been awaited, so it never outlives the device.
func (s *submitter) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) > 0 {
		s.lost, s.held = s.api.QueueSubmit(s.queue, s.held, 0), s.held[:0]
	}
}
