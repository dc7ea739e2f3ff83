package syntax

import (
	"fmt"
	"go/constant"
	"go/token"
	"strconv"
	"strings"
)

// A parser reads the text of one scalar. After an error it sees only the end of the text, until it resumes.
type parser struct {
	*reader
	tokens []lexeme
	next   int
	depth  int
	failed bool
}

func (r *reader) parser(s scalar) *parser { return &parser{reader: r, tokens: lex(s)} }

// IsReserved reports whether nothing may be named word.
func IsReserved(word string) bool {
	return word == "for" || word == "if" || word == "in" || word == "while" || word == "_"
}

func (p *parser) peek(ahead int) lexeme {
	if last := len(p.tokens) - 1; p.failed || p.next+ahead >= last {
		return p.tokens[last]
	}
	return p.tokens[p.next+ahead]
}

func (p *parser) take() lexeme {
	l := p.peek(0)
	if l.kind != token.EOF {
		p.next++
	}
	return l
}

func (p *parser) accept(kind token.Token) bool {
	found := p.peek(0).kind == kind
	if found {
		p.take()
	}
	return found
}

func (p *parser) atWord(word string) bool {
	return p.peek(0).kind == token.IDENT && p.peek(0).text == word
}

func (p *parser) acceptWord(word string) bool { return p.atWord(word) && p.accept(token.IDENT) }

func (p *parser) expect(kind token.Token) {
	if !p.accept(kind) {
		p.unexpected(kind.String())
	}
}

func (p *parser) failf(pos token.Pos, format string, args ...any) {
	if !p.failed {
		p.errorf(pos, format, args...)
		p.failed = true
	}
}

var wordHints = map[string]string{
	"and":  "; write &&",
	"or":   "; write ||",
	"else": "; write select(condition, a, b)",
}

func (p *parser) unexpected(want string) {
	l := p.peek(0)
	found, hint := l.text, wordHints[l.text]
	switch {
	case l.kind == token.ILLEGAL:
		p.failf(l.pos, "%s", l.text)
		return
	case l.kind == token.EOF:
		found = "the end of the text"
	case l.text == "\n":
		found = "the end of the line"
	case l.kind == token.COLON:
		hint = "; there are no slices, so give an index a range: for i in range(lo, hi)"
	case l.kind == token.ELLIPSIS:
		hint = "; ... stands for the leading axes, so it may only be the first subscript"
	case l.kind == token.ASSIGN && p.depth > 0:
		hint = "; write == to compare"
	}
	p.failf(l.pos, "expected %s, found %s%s", want, found, hint)
}

// nest counts one more level until the returned function is called.
func (p *parser) nest() func() {
	if p.depth++; p.depth > MaxNesting {
		p.failf(p.peek(0).pos, "this is nested deeper than the limit of %d levels", MaxNesting)
	}
	return func() { p.depth-- }
}

// name reads an identifier that is being declared or assigned; blank says whether it may be _.
func (p *parser) name(what string, blank bool) Name {
	name := p.reference(what, blank)
	if strings.Contains(name.Text, ".") {
		p.failf(name.At, "expected %s, found %s; only what an import declares has a dot in its name", what, name.Text)
	}
	return name
}

// reference reads an identifier, which may follow an import's name and a dot.
func (p *parser) reference(what string, blank bool) Name {
	l := p.peek(0)
	switch {
	case l.kind != token.IDENT:
		p.unexpected(what)
	case IsReserved(l.text) && !(blank && l.text == "_"):
		p.failf(l.pos, "expected %s, found the reserved word %s", what, l.text)
	}
	p.take()
	return Name{l.pos, l.text}
}

func (p *parser) expr() Expr { return p.binary(token.LowestPrec + 1) }

// exprList reads expressions with commas between them.
func (p *parser) exprList() (list []Expr) {
	for more := true; more; more = p.accept(token.COMMA) {
		list = append(list, p.expr())
	}
	return list
}

func (p *parser) binary(precedence int) Expr {
	x := p.unary()
	for p.peek(0).kind.Precedence() >= precedence {
		op := p.take()
		x = &Binary{At: x.Pos(), OpAt: op.pos, Op: op.kind, X: x, Y: p.binary(op.kind.Precedence() + 1)}
	}
	return x
}

func (p *parser) unary() Expr {
	defer p.nest()()
	switch l := p.peek(0); l.kind {
	case token.ADD, token.SUB, token.NOT, token.XOR:
		p.take()
		return &Unary{l.pos, l.kind, p.unary()}
	case token.INT, token.FLOAT:
		p.take()
		return &Number{l.pos, constant.MakeFromLiteral(l.text, l.kind, 0)}
	case token.CHAR:
		p.take()
		r, _ := charValue(l.text)
		return &Number{l.pos, constant.MakeInt64(int64(r))}
	case token.LPAREN:
		p.take()
		x := p.expr()
		if p.atWord("for") || p.atWord("if") {
			p.failf(p.peek(0).pos, "%s belongs at the end of a statement or in a reduction, as in sum(x[i] for i if x[i] > 0); to choose a value, write select(condition, a, b)", p.peek(0).text)
		}
		p.expect(token.RPAREN)
		return x
	}
	name := p.reference("an expression", false)
	switch p.peek(0).kind {
	case token.LBRACK:
		return p.subscripts(name)
	case token.LPAREN:
		x := p.call(name)
		if call, ok := x.(*Call); ok && p.peek(0).kind == token.LBRACK {
			index := p.subscripts(name)
			index.Of = call
			return index
		}
		return x
	}
	return &name
}

func charValue(literal string) (rune, bool) {
	r, _, rest, err := strconv.UnquoteChar(literal[1:len(literal)-1], '\'')
	return r, err == nil && rest == ""
}

func (p *parser) subscripts(array Name) *Index {
	p.expect(token.LBRACK)
	index := &Index{Array: array, Leading: p.accept(token.ELLIPSIS)}
	if index.Leading {
		index.Subs = p.list(nil, token.RBRACK)
	} else {
		index.Subs = p.list([]Expr{p.expr()}, token.RBRACK)
	}
	if l := p.peek(0); l.kind == token.LBRACK {
		p.failf(l.pos, "write all subscripts in one pair of brackets, as in x[i, j]")
	}
	return index
}

// list reads the rest of a list in brackets, which may end in a comma.
func (p *parser) list(list []Expr, closer token.Token) []Expr {
	for p.accept(token.COMMA) && p.peek(0).kind != closer {
		list = append(list, p.expr())
	}
	if !p.accept(closer) {
		p.unexpected(fmt.Sprintf("a comma or %s", closer))
	}
	return list
}

func (p *parser) call(name Name) Expr {
	p.expect(token.LPAREN)
	if p.accept(token.RPAREN) {
		return &Call{Func: name}
	}
	first := p.expr()
	if p.atWord("if") {
		p.failf(p.peek(0).pos, "if needs a for before it, as in sum(x[i] for i if x[i] > 0)")
	}
	if !p.atWord("for") {
		return &Call{name, p.list([]Expr{first}, token.RPAREN)}
	}
	reduce := &Reduce{name, first, p.clauses()}
	p.expect(token.RPAREN)
	return reduce
}

func (p *parser) clauses() Clauses {
	var c Clauses
	for p.acceptWord("for") {
		c.Ranges = append(c.Ranges, p.indexRange())
		for p.accept(token.COMMA) && p.peek(0).kind != token.RPAREN {
			c.Ranges = append(c.Ranges, p.indexRange())
		}
	}
	if len(c.Ranges) > maxIndexes {
		p.failf(c.Ranges[maxIndexes].Index.At, "this for has more than the limit of %d indexes", maxIndexes)
	}
	if p.acceptWord("if") {
		c.Cond = p.expr()
		if p.atWord("for") {
			p.failf(p.peek(0).pos, "for must come before if")
		}
	}
	return c
}

func (p *parser) indexRange() Range {
	r := Range{Index: p.name("an index", true)}
	if p.acceptWord("in") {
		r.Over = p.expr()
	}
	return r
}

// wholeExpr reads a text that is one expression.
func (p *parser) wholeExpr() Expr {
	x := p.expr()
	p.accept(token.SEMICOLON)
	if p.peek(0).kind != token.EOF {
		p.unexpected("an operator or the end of the expression")
	}
	if p.failed {
		return &Bad{x.Pos()}
	}
	return x
}
