package measure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// Fill gives seeded data to the in buffers that Load was not given, with ever tamer integers until the program
// runs without a fault. That run also builds the pipelines, so call Fill before timing even if nothing is missing.
func (s *Subject) Fill(ctx context.Context, program string) (err error) {
	for _, integers := range sample.Ranges {
		s.seeded = s.seed(program, sample.NewSource(integers))
		if err := s.session.Write(s.seeded); err != nil {
			return err
		}
		err = s.run(ctx, program)
		if _, faulted := errors.AsType[*compute.FaultError](err); !faulted || len(s.seeded) == 0 {
			return err
		}
	}
	return fmt.Errorf("%w\nrandom data does not suit this spec; give files for %s", err, strings.Join(slices.Sorted(maps.Keys(s.seeded)), ", "))
}

func (s *Subject) seed(program string, source *sample.Source) map[string]*tensor.Tensor {
	dims, seeded := interp.BindDims(s.spec, s.given.Dims), map[string]*tensor.Tensor{}
	for _, buffer := range s.spec.Buffers {
		if buffer.Role != plan.In || s.given.Buffers[buffer.Name] != nil {
			continue
		}
		s.meter.Say("%s: filling %s", program, buffer.Name)
		t := &tensor.Tensor{Type: buffer.Type, Shape: interp.Shape(buffer, dims)}
		if buffer.Entries != nil {
			t.Ptr, t.Col, t.Data = sample.Band(t.Type, t.Shape[0], t.Shape[1])
		} else {
			t.Data = source.Array(t.Type, tensor.Count(t.Shape))
		}
		seeded[buffer.Name] = t
	}
	return seeded
}
