package syntax

import (
	"go/token"
	"slices"
	"strings"
)

// stmtOps are the operators that may combine with a stored value: those whose order does not matter.
var stmtOps = []string{"", "+", "-", "*", "|", "&", "^", "min", "max"}

// statements reads a rule's text. It goes on after a statement that does not parse.
func (p *parser) statements() []*Stmt {
	var stmts []*Stmt
	for p.skipBlank(); p.peek(0).kind != token.EOF && p.faults <= MaxErrors; p.skipBlank() {
		stmt := p.statement()
		if !p.failed {
			stmts = append(stmts, stmt)
			continue
		}
		p.file.Partial = true
		if len(stmt.Targets) > 0 {
			stmts = append(stmts, &Stmt{Targets: stmt.Targets})
		}
		for p.failed = false; !p.atLineEnd(); {
			p.take()
		}
	}
	return stmts
}

func (p *parser) skipBlank() {
	for p.accept(token.SEMICOLON) {
	}
}

func (p *parser) atLineEnd() bool {
	return p.peek(0).kind == token.SEMICOLON || p.peek(0).kind == token.EOF
}

func (p *parser) statement() *Stmt {
	if l := p.peek(0); p.atWord("for") || p.atWord("if") || l.kind.Precedence() > token.LowestPrec {
		p.failf(l.pos, "a statement starts with its target, not with %s; a line goes on only if it ends in an operator or a comma, or inside brackets", l.text)
	}
	if p.peek(0).kind == token.IDENT && p.peek(1).kind == token.LPAREN {
		return p.callStatement()
	}
	stmt := &Stmt{Targets: p.targets()}
	stmt.Op = p.assignOp()
	if !slices.Contains(stmtOps, stmt.Op.Name) {
		p.failf(stmt.Op.At, "%s= is not allowed in a statement: use one of = += -= *= |= &= ^= min= max=", stmt.Op.Name)
	}
	stmt.Values = p.values(len(stmt.Targets), stmt.Op)
	stmt.Clauses = p.clauses()
	p.endLine()
	return stmt
}

func (p *parser) targets() (targets []*Index) {
	for more := true; more; more = p.accept(token.COMMA) {
		target := &Index{Array: p.name("the name of a buffer", len(targets) > 0 || p.peek(1).kind == token.COMMA)}
		if p.failed {
			break
		}
		if target.Array.Text != "_" && p.peek(0).kind == token.LBRACK {
			target = p.subscripts(target.Array)
		}
		if targets = append(targets, target); len(targets) > maxTargets {
			p.failf(target.Pos(), "this statement has more than the limit of %d targets", maxTargets)
		}
	}
	return targets
}

// values reads the right side of an assignment to n targets.
func (p *parser) values(n int, op AssignOp) []Expr {
	values := p.exprList()
	if _, isCall := values[0].(*Call); len(values) != n && !(isCall && len(values) == 1) {
		p.failf(op.At, "assignment mismatch: %d on the left and %d on the right", n, len(values))
	}
	return values
}

func (p *parser) callStatement() *Stmt {
	name := p.reference("the name of a rule", false)
	call, ok := p.call(name).(*Call)
	switch {
	case p.opWidth(0) > 0:
		p.failf(name.At, "cannot assign to a call; subscripts go in brackets, as in %s[i]", name.Text)
	case !ok || p.atWord("for") || p.atWord("if"):
		p.failf(name.At, "the call of a rule takes no for and no if; to repeat or skip it, make it a step of a program")
	}
	p.endLine()
	return &Stmt{Call: call}
}

func (p *parser) endLine() {
	if p.atLineEnd() {
		return
	}
	l := p.peek(0)
	if l.kind == token.IDENT && p.src.file.Line(l.pos) > p.src.file.Line(p.tokens[p.next-1].pos) {
		p.failf(l.pos, "expected the end of the statement, found %s%s", l.text, joinedHint)
	}
	if l.kind == token.ASSIGN {
		p.failf(l.pos, "a statement has one assignment; write == to compare")
	}
	p.unexpected("an operator or the end of the statement")
}

// opWidth returns the number of tokens in the assignment operator that is some way ahead, or 0.
func (p *parser) opWidth(ahead int) int {
	switch l := p.peek(ahead); {
	case l.kind == token.ASSIGN, token.ADD_ASSIGN <= l.kind && l.kind <= token.AND_NOT_ASSIGN:
		return 1
	case (l.text == "min" || l.text == "max") && p.peek(ahead+1).kind == token.ASSIGN:
		return 2
	}
	return 0
}

func (p *parser) assignOp() AssignOp {
	l, width := p.peek(0), p.opWidth(0)
	if width == 0 {
		p.unexpected("= or an operator such as +=")
	}
	p.next += width
	return AssignOp{l.pos, strings.TrimSuffix(l.text, "=")}
}
