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
		first := p.peek(0)
		stmt := p.statement()
		if !p.failed {
			stmts = append(stmts, stmt)
			continue
		}
		p.file.Partial = true
		if first.kind == token.IDENT && !IsReserved(first.text) {
			stmts = append(stmts, &Stmt{Target: stmt.Target})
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
	stmt := &Stmt{Target: p.name("the name of a buffer", false)}
	if p.peek(0).kind == token.LBRACK {
		stmt.Subs = p.subscripts()
	}
	stmt.Op = p.assignOp()
	if !slices.Contains(stmtOps, stmt.Op.Name) {
		p.failf(stmt.Op.At, "%s= is not allowed in a statement: use one of = += -= *= |= &= ^= min= max=", stmt.Op.Name)
	}
	stmt.Value = p.expr()
	stmt.Clauses = p.clauses()
	p.endLine()
	return stmt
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

// signature reads "name(a, b)".
func (p *parser) signature() (name Name, params []Name) {
	name = p.name("a func's name", false)
	if !p.accept(token.LPAREN) {
		p.unexpected("the func's parameters, as in f(a, b)")
	}
	seen := map[string]bool{}
	for !p.failed && p.peek(0).kind != token.RPAREN {
		param := p.name("a parameter", true)
		if seen[param.Text] {
			p.failf(param.At, "parameter %s is repeated", param.Text)
		}
		seen[param.Text] = param.Text != "_"
		params = append(params, param)
		if !p.accept(token.COMMA) {
			break
		}
	}
	p.expect(token.RPAREN)
	if p.peek(0).kind != token.EOF {
		p.unexpected("the end of the func's signature")
	}
	return name, params
}

// funcBody reads lines that set locals, and the result.
func (p *parser) funcBody() ([]Line, Expr) {
	lines := p.lines()
	if l := p.peek(0); l.kind == token.EOF {
		p.failf(l.pos, "a func ends in an expression, which is its result")
	}
	if p.atWord("return") && p.peek(1).kind == token.IDENT {
		p.failf(p.peek(0).pos, "there is no return: a func's last line is its result")
	}
	result := p.expr()
	p.endLine()
	if p.skipBlank(); p.peek(0).kind != token.EOF {
		p.failf(result.Pos(), "only a func's last line may be a bare expression")
	}
	if p.failed {
		return nil, nil
	}
	return lines, result
}

func (p *parser) lines() []Line {
	var lines []Line
	for {
		p.skipBlank()
		switch {
		case p.acceptWord("for"):
			lines = append(lines, p.loop())
		case p.peek(0).kind == token.IDENT && (p.peek(1).kind == token.COMMA || p.opWidth(1) > 0):
			lines = append(lines, p.set())
		default:
			return lines
		}
		if p.atWord("if") {
			p.failf(p.peek(0).pos, "a func has no if: write select(condition, a, b)")
		}
		if p.peek(0).kind != token.RBRACE {
			p.endLine()
		}
	}
}

func (p *parser) loop() *For {
	defer p.nest()()
	loop := &For{Range: p.indexRange()}
	if p.acceptWord("while") {
		loop.While = p.expr()
	}
	p.expect(token.LBRACE)
	loop.Body = p.lines()
	if !p.accept(token.RBRACE) {
		p.unexpected("an assignment to a local, a loop or }")
	}
	return loop
}

func (p *parser) set() *Set {
	set := &Set{}
	for more := true; more; more = p.accept(token.COMMA) {
		set.Names = append(set.Names, p.name("the name of a local", true))
	}
	set.Op = p.assignOp()
	for more := true; more; more = p.accept(token.COMMA) {
		set.Values = append(set.Values, p.expr())
	}
	switch {
	case len(set.Names) != len(set.Values):
		p.failf(set.Op.At, "assignment mismatch: %d on the left and %d on the right", len(set.Names), len(set.Values))
	case len(set.Names) > 1 && set.Op.Name != "":
		p.failf(set.Op.At, "%s= sets one local at a time", set.Op.Name)
	}
	return set
}
