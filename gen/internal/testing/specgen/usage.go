package specgen

import "slices"

// A usage is how the programs use a name.
type usage struct {
	program                    int
	written, readFirst, shared bool
	// consumed says that something reads the last write.
	consumed bool
}

// usages has the usage of each name that a draft's steps and declarations mention.
type usages struct {
	names   map[string]*usage
	program int
	faults  bool
}

func (d draft) usage() *usages {
	uses := &usages{names: map[string]*usage{}}
	for i, steps := range d.programs {
		uses.program = i
		uses.steps(steps)
	}
	for _, b := range d.buffers {
		if u := uses.names[b.name]; u != nil && u.declares(b) {
			for _, axis := range b.axes {
				uses.read(axis.name)
			}
		}
	}
	return uses
}

func (uses *usages) has(name string) bool { return uses.names[name] != nil }

func (uses *usages) use(name string, write bool) {
	u := uses.names[name]
	if u == nil {
		u = &usage{program: uses.program, readFirst: !write}
		uses.names[name] = u
	}
	u.written, u.consumed, u.shared = u.written || write, !write, u.shared || u.program != uses.program
}

func (uses *usages) read(texts ...string) {
	for _, name := range words(texts...) {
		uses.use(name, false)
	}
}

func (uses *usages) steps(steps []step) {
	for _, s := range steps {
		uses.faults = uses.faults || s.faults
		uses.read(s.header)
		uses.steps(s.body)
		for _, stmt := range s.stmts {
			uses.stmt(stmt)
		}
	}
}

func (uses *usages) stmt(s stmt) {
	uses.read(s.reads)
	// What is written out may name more dims.
	uses.read(filter(words(s.plain), func(name string) bool { return 'A' <= name[0] && name[0] <= 'Z' })...)
	for _, target := range s.targets {
		uses.use(target.name, true)
		// An out would start at zero again, and reading its neighbours would be refused as a recurrence.
		if u := uses.names[target.name]; u.shared && slices.Contains(words(s.reads), target.name) {
			u.readFirst = true
		}
	}
}

func (u *usage) role(b *buffer) string {
	switch {
	case !u.written:
		return "in"
	case u.readFirst || b.input:
		return "state"
	case u.shared || !u.consumed && !b.unread || b.visible:
		return "out"
	}
	return "temp"
}

func (u *usage) declares(b *buffer) bool { return u.role(b) != "temp" || !b.undeclared }
