package syntax

import "go/token"

// signature reads "name(a, b)" and an optional "-> r, s". kind is func or rule.
func (p *parser) signature(kind string) (name Name, params, results []Name) {
	name = p.name("a "+kind+"'s name", false)
	if !p.accept(token.LPAREN) {
		p.unexpected("the " + kind + "'s parameters, as in f(a, b)")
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
	if p.peek(0).kind == token.SUB && p.peek(1).kind == token.GTR {
		p.next += 2
		for more := true; more; more = p.accept(token.COMMA) {
			result := p.name("the name of a result", false)
			if seen[result.Text] {
				p.failf(result.At, "result %s has the name of a parameter or of another result", result.Text)
			}
			seen[result.Text] = true
			results = append(results, result)
		}
	}
	if p.peek(0).kind != token.EOF {
		p.unexpected("the end of the " + kind + "'s signature")
	}
	return name, params, results
}

// funcBody reads the text of a scalar func.
func (p *parser) funcBody() Block {
	body := p.block()
	switch l := p.peek(0); {
	case l.kind != token.EOF:
		p.unexpected("an expression")
	case body.Gives() == 0:
		p.failf(l.pos, "a func ends in an expression, which is its result")
	}
	return body
}

// block reads lines and then any results, up to a } or the end.
func (p *parser) block() (b Block) {
	if b.Lines = p.lines(); p.atBlockEnd() {
		return b
	}
	if p.atWord("return") && p.peek(1).kind == token.IDENT {
		p.failf(p.peek(0).pos, "there is no return: a func's last line is its result")
	}
	b.Results = p.exprList()
	if _, ok := b.Results[0].(*Index); ok && p.opWidth(0) > 0 {
		p.failf(b.Results[0].Pos(), "a scalar func sets only locals; to assign arrays, name the results, as in f(x) -> y")
	}
	if !p.atBlockEnd() {
		p.endLine()
	}
	p.mustEndBlock(b.Results[0].Pos())
	return b
}

func (p *parser) atBlockEnd() bool {
	return p.peek(0).kind == token.RBRACE || p.peek(0).kind == token.EOF
}

// mustEndBlock refuses anything after the results at pos.
func (p *parser) mustEndBlock(pos token.Pos) {
	if p.skipBlank(); !p.atBlockEnd() {
		p.failf(pos, "only a func's last line may be a bare expression")
	}
}

func (p *parser) lines() []Line {
	var lines []Line
	for {
		p.skipBlank()
		switch {
		case p.acceptWord("for"):
			lines = append(lines, p.loop())
		case p.acceptWord("if"):
			choice := p.choice()
			if lines = append(lines, choice); choice.Then.Gives() > 0 {
				p.mustEndBlock(choice.Cond.Pos())
			}
		case p.atSet():
			lines = append(lines, p.set())
		default:
			return lines
		}
		if p.atWord("if") {
			p.failf(p.peek(0).pos, "in a func, if comes first: write if condition { ... }, or select(condition, a, b)")
		}
		if p.peek(0).kind != token.RBRACE {
			p.endLine()
		}
	}
}

// atSet reports whether names and an assignment operator are next.
func (p *parser) atSet() bool {
	ahead := 0
	for p.peek(ahead).kind == token.IDENT && p.peek(ahead+1).kind == token.COMMA {
		ahead += 2
	}
	return p.peek(ahead).kind == token.IDENT && p.opWidth(ahead+1) > 0
}

func (p *parser) loop() *For {
	defer p.nest()()
	loop := &For{Range: p.indexRange()}
	if p.acceptWord("while") {
		loop.While = p.expr()
	}
	p.expect(token.LBRACE)
	if loop.Body = p.lines(); (Block{Lines: loop.Body}).Gives() > 0 {
		p.failf(loop.Range.Index.At, "only a func's last line may be a bare expression, and this loop has one")
	}
	if !p.accept(token.RBRACE) {
		p.unexpected("an assignment to a local, a loop or }")
	}
	return loop
}

// choice reads what follows "if".
func (p *parser) choice() *If {
	defer p.nest()()
	choice := &If{Cond: p.expr(), Then: p.braces()}
	ahead := 0
	for p.peek(ahead).kind == token.SEMICOLON {
		ahead++
	}
	if next := p.peek(ahead + 1); p.peek(ahead).text == "else" && (next.kind == token.LBRACE || next.text == "if") {
		p.next += ahead + 1
		if p.acceptWord("if") {
			choice.Else.Lines = []Line{p.choice()}
		} else {
			choice.Else = p.braces()
		}
	}
	if then, otherwise := choice.Then.Gives(), choice.Else.Gives(); then != otherwise {
		p.failf(choice.Cond.Pos(), "the branches of this if must end in the same number of results, not %d and %d", then, otherwise)
	}
	return choice
}

func (p *parser) braces() Block {
	p.expect(token.LBRACE)
	b := p.block()
	p.expect(token.RBRACE)
	return b
}

func (p *parser) set() *Set {
	set := &Set{}
	for more := true; more; more = p.accept(token.COMMA) {
		set.Names = append(set.Names, p.name("the name of a local", true))
	}
	set.Op = p.assignOp()
	set.Values = p.values(len(set.Names), set.Op)
	if len(set.Names) > 1 && set.Op.Name != "" {
		p.failf(set.Op.At, "%s= sets one local at a time", set.Op.Name)
	}
	return set
}
