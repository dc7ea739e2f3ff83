package layout

import "fmt"

// Reasons says for each dispatch why it is not part of the one before. The first has no reason.
func (p *Program) Reasons() []string {
	var reasons []string
	boundary := ""
	var walk func(steps []Step)
	walk = func(steps []Step) {
		for _, step := range steps {
			switch step := step.(type) {
			case *Dispatch:
				reason := step.Reason
				if reason == "" && len(reasons) > 0 {
					reason = fmt.Sprintf("rule %s %s", step.Rules[0], boundary)
				}
				reasons = append(reasons, reason)
			case *Loop:
				boundary = "is tested before a loop"
				walk(step.Test)
				boundary = "starts the body of a loop"
				walk(step.Body)
				boundary = "follows a loop"
			case *Communicate:
				boundary = "follows communication between ranks"
			}
		}
	}
	walk(p.Steps)
	return reasons
}
