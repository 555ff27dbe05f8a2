package grad

func solveRules(t table) {
	t.each("MatrixInverse", out0, func(c *call, g val) val {
		y := c.out(0)
		if c.flag("adjoint") {
			return y.dot(g.hDot(y)).neg()
		}
		return y.hDot(g.dotH(y)).neg()
	})
	t.each("MatrixDeterminant", in0|out0, func(c *call, g val) val { return scaledInverse(c.in(0), g.mul(c.out(0).conj())) })
	t.define("LogMatrixDeterminant", in0|out0, func(c *call) {
		x := c.in(0)
		switch {
		case x.dtype().IsComplex():
			turn := c.upOrZeros(0).mul(c.out(0).conj()).part("Imag").timesI(x)
			c.set(0, scaledInverse(x, c.upOrZeros(1).realPart().add(turn)))
		case c.flowsInto(1):
			c.set(0, scaledInverse(x, c.up(1)))
		default:
			c.set(0, x.zerosLike())
		}
	})
	t.define("MatrixSolve", in0|out0, solveRule(func(_ *call, g val) val { return g }))
	t.define("MatrixTriangularSolve", in0|out0, solveRule(func(c *call, g val) val {
		if c.flag("lower") {
			return g.lower()
		}
		return g.band(0, -1)
	}))
	t.define("BandedTriangularSolve", in0|out0, solveRule(func(c *call, g val) val {
		reach := c.in(0).dim(-2).plus(-1)
		diagonals := c.join(c.int(0), reach)
		if c.flag("lower") {
			diagonals = c.join(reach.neg(), c.int(0))
		}
		bands := c.opWith("MatrixDiagPartV3", attrs{"align": "LEFT_RIGHT"}, g, diagonals, g.number(0))
		return bands.reshape(c.join(g.shape().span(0, -2), c.in(0).shape().from(-2))) // a lone band has no axis
	}))
	t.define("MatrixSolveLs", everything, leastSquaresRule)
	t.each("MatrixSquareRoot", out0, func(c *call, g val) val { return solveSylvester(c.out(0).adjoint(), g) })
	tridiagonalRules(t)
}

func (v val) band(below, above int) val { return v.apply("MatrixBandPart", v.int(below), v.int(above)) }
func (v val) lower() val                { return v.band(-1, 0) }
func (v val) diagonal() val             { return v.apply("MatrixDiagPart") }

// eye returns the identity matrix of order n, in v's type.
func (v val) eye(n val) val { return v.op("Fill", v.join(n), v.number(1)).apply("MatrixDiag") }

func scaledInverse(x, scale val) val {
	return x.opWith("MatrixInverse", attrs{"adjoint": true}, x).mul(scale.expand(-1).expand(-1))
}

// solveRule differentiates x = a⁻¹b. stored picks what the op reads of a full matrix.
func solveRule(stored partial) func(*call) {
	return func(c *call) {
		c.each(c.flipped(c.Node.Op, "adjoint", c.in(0), c.up(0)),
			func(c *call, db val) val {
				left, right := db.neg(), c.out(0)
				if c.flag("adjoint") {
					left, right = right, left
				}
				return stored(c, left.dotH(right)).sumTo(c.in(0))
			},
			func(c *call, db val) val { return db.sumTo(c.in(1)) })
	}
}

// leastSquaresRule has one form for tall matrices and one for wide, as only the smaller of the
// two Gram matrices can be inverted.
func leastSquaresRule(c *call) {
	a, b, x, g := c.in(0), c.in(1), c.out(0), c.up(0)
	damping := c.in(2).castLike(a)
	if !c.flag("fast") {
		damping = a.number(0)
	}
	solve := func(gram, rhs, invertible val) val {
		identity := a.eye(gram.dim(-1))
		return invertible.choose(gram.add(identity.mul(damping)), identity).apply("MatrixSolve", rhs)
	}
	c.each(c.again(a.adjoint(), g, c.in(2)), func(c *call, db val) val {
		wide := a.dim(-2).less(a.dim(-1))
		ifWide := func() val { return solve(a.dotH(a), b, wide).dotH(g.sub(a.hDot(db))) }
		ifTall := func() val { return b.sub(a.dot(x)).dotH(solve(a.hDot(a), g, wide.apply("LogicalNot"))) }
		switch rows, columns := a.knownDim(-2), a.knownDim(-1); {
		case rows < 0 || columns < 0:
			return wide.choose(ifWide(), ifTall()).sub(db.dotH(x))
		case rows < columns:
			return ifWide().sub(db.dotH(x))
		}
		return ifTall().sub(db.dotH(x))
	}, unchanged)
}

// solveSylvester solves s·x + x·s = g as one linear system in the elements of x.
func solveSylvester(s, g val) val {
	n, batch := s.dim(-1), s.shape().span(0, -2)
	identity, unknowns := s.eye(n), n.mul(n)
	system := s.einsum("...ik,jl->...ijkl", s, identity).add(s.einsum("...lj,ik->...ijkl", s, identity))
	column := g.reshape(s.join(batch, unknowns, s.int(1)))
	return system.reshape(s.join(batch, unknowns, unknowns)).apply("MatrixSolve", column).reshapeLike(g)
}

// rows and columns slice the last two axes, between int32 scalars.
func (v val) rows(lo, hi val) val {
	from, to := v.join(v.int(0), lo, v.int(0)), v.join(v.int(0), hi, v.int(end))
	return v.opWith("StridedSlice", attrs{"ellipsis_mask": 1}, v, from, to, v.vector(1, 1, 1))
}

func (v val) columns(lo, hi val) val {
	return v.opWith("StridedSlice", attrs{"ellipsis_mask": 1}, v, v.join(v.int(0), lo), v.join(v.int(0), hi), v.vector(1, 1))
}

// raised and lowered move the rows of matrices by one, and bring in zeros.
func (v val) raised() val {
	return v.concat(-2, v.rows(v.int(1), v.int(end)), v.rows(v.int(0), v.int(1)).zerosLike())
}

func (v val) lowered() val {
	return v.concat(-2, v.rows(v.int(0), v.int(1)).zerosLike(), v.rows(v.int(0), v.int(-1)))
}

// threeDiagonals returns the upper, main and lower diagonals of g·xᴴ, each as a row.
func threeDiagonals(g, x val) []val {
	x = x.conj()
	row := func(x val) val { return g.mul(x).sum(g.int(-1)).expand(-2) }
	return []val{row(x.raised()), row(x), row(x.lowered())}
}

func tridiagonalRules(t table) {
	t.define("TridiagonalMatMul", inputs, func(c *call) {
		g := c.up(0)
		c.set(0, threeDiagonals(g, c.in(3))...)
		scaled := func(i int) val { return c.in(i).adjoint().mul(g) }
		c.set(3, c.addN(scaled(0).lowered(), scaled(1), scaled(2).raised()))
	})
	t.define("TridiagonalSolve", in0|out0, func(c *call) {
		d := c.in(0).adjoint().split(-1, 3)
		transposed := c.einsum("...ij->...ji", c.concat(-1, d[2].raised(), d[1], d[0].lowered()))
		c.each(c.again(transposed, c.up(0)),
			func(c *call, db val) val { return c.concat(-2, threeDiagonals(db.neg(), c.out(0))...) }, unchanged)
	})
}
