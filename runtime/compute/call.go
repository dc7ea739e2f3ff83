package compute

import (
	"context"
	"fmt"
)

// A callContext is a caller's context that also ends when the device closes, with ErrClosed.
// Unlike one from package context, it allocates only once something waits on its channel.
type callContext struct {
	context.Context
	closing context.Context

	done    <-chan struct{}
	cleanUp func()
}

// Err is safe for concurrent use.
func (c *callContext) Err() error {
	if c.closing.Err() != nil {
		return context.Cause(c.closing)
	}
	return c.Context.Err()
}

// Done is only for the goroutine that makes the call.
func (c *callContext) Done() <-chan struct{} {
	if c.done == nil {
		either, cancel := context.WithCancel(c.Context)
		stop := context.AfterFunc(c.closing, cancel)
		c.done, c.cleanUp = either.Done(), func() { stop(); cancel() }
	}
	return c.done
}

// enter starts an exported operation, and sets in.ctx. Unless it fails, leave must follow.
func (in *Instance) enter(ctx context.Context) error {
	if in.group != nil {
		// The other ranks would not learn that this one has given up.
		in.mu.Lock()
	} else if err := in.mu.acquire(ctx, true); err != nil {
		return err
	}
	if in.closed {
		in.mu.Unlock()
		return fmt.Errorf("%s: %w", in.plan.Name, ErrClosed)
	}
	in.call = callContext{Context: ctx, closing: in.device.closing}
	in.ctx = &in.call
	return nil
}

// enterAlone is enter for an operation that has no context, and may change any buffer.
func (in *Instance) enterAlone() error {
	if err := in.enter(context.Background()); err != nil {
		return err
	}
	err := in.lockShared(exclusive)
	if err != nil {
		in.leave()
	}
	return err
}

func (in *Instance) leave() {
	in.unlockShared()
	if in.call.cleanUp != nil {
		in.call.cleanUp()
	}
	// The caller's context may refer to the instance, which could then never be collected.
	in.call, in.ctx = callContext{}, context.Background()
	in.mu.Unlock()
}
