package grad

func factorRules(t table) {
	// Though Cholesky reads one triangle, TensorFlow makes its gradient Hermitian.
	t.each("Cholesky", out0, func(c *call, g val) val {
		l := c.out(0)
		solve := func(rhs val) val { return c.opWith("MatrixTriangularSolve", attrs{"adjoint": true}, l, rhs) }
		s := solve(solve(l.hDot(g).lowerHalf()).adjoint())
		return s.add(s.adjoint()).times(0.5)
	})
	t.define("SelfAdjointEigV2", everything, eigenRule)
	t.define("Eig", everything, generalEigenRule)
	t.define("Svd", everything, svdRule)
	t.define("Qr", everything, qrRule)
}

// lowerHalf keeps the lower triangle, and half of the diagonal.
func (v val) lowerHalf() val { return v.lower().apply("MatrixSetDiag", v.diagonal().times(0.5)) }

// overGaps divides element ij by values[j]-values[i], or zeroes it where they are equal.
func (v val) overGaps(values val) val { return v.divNoNaN(values.expand(-2).sub(values.expand(-1))) }

func eigenRule(c *call) {
	values, vectors := c.out(0), c.out(1)
	inner := c.upOrZeros(0).apply("MatrixDiag")
	if !c.flag("compute_v") {
		vectors = c.run("SelfAdjointEigV2", nil, c.in(0)).at(1)
	} else if c.flowsInto(1) {
		inner = inner.add(vectors.hDot(c.up(1)).overGaps(values))
	}
	g := vectors.dot(inner.dotH(vectors))
	c.set(0, g.add(g.adjoint()).lowerHalf()) // the op reads only the lower triangle
}

// generalEigenRule takes each eigenvector to keep its length of 1, and its phase not to matter.
func generalEigenRule(c *call) {
	values, vectors := c.out(0), c.out(1)
	inner := c.upOrZeros(0).apply("MatrixDiag")
	if !c.flag("compute_v") {
		vectors = c.run("Eig", attrs{"Tout": values.dtype()}, c.in(0)).at(1)
	} else if c.flowsInto(1) {
		j := vectors.hDot(c.up(1))
		stretch := vectors.hDot(vectors).mul(j.diagonal().realPart().expand(-2))
		inner = inner.add(j.sub(stretch).overGaps(values.conj()))
	}
	c.set(0, c.opWith("MatrixSolve", attrs{"adjoint": true}, vectors, inner.dotH(vectors)).castLike(c.in(0)))
}

func svdRule(c *call) {
	s, fullU, fullV := c.out(0), c.out(1), c.out(2)
	if !c.flag("compute_uv") {
		factors := c.run("Svd", nil, c.in(0))
		fullU, fullV = factors.at(1), factors.at(2)
	}
	zero, k, scale := c.int(0), s.dim(-1), s.expand(-2)
	u, v := fullU.columns(zero, k), fullV.columns(zero, k)
	// side returns m such that the gradient g of one factor contributes m times the other's adjoint.
	side := func(thin, full, g val) val {
		own := g.columns(zero, k)
		j := thin.hDot(own)
		skew := j.sub(j.adjoint())
		turn := skew.overGaps(s.square()).mul(scale).apply("MatrixSetDiag", skew.diagonal().divNoNaN(s.times(4)))
		outside := own.sub(thin.dot(j))
		if c.flag("full_matrices") {
			outside = outside.sub(full.columns(k, c.int(end)).dot(g.columns(k, c.int(end)).hDot(thin)))
		}
		return thin.dot(turn).add(outside.divNoNaN(scale))
	}
	terms := []val{u.mul(c.upOrZeros(0).realPart().expand(-2)).dotH(v)}
	if c.flag("compute_uv") && c.flowsInto(1) {
		terms = append(terms, side(u, fullU, c.up(1)).dotH(v))
	}
	if c.flag("compute_uv") && c.flowsInto(2) {
		terms = append(terms, u.dotH(side(v, fullV, c.up(2))))
	}
	c.set(0, c.addN(terms...))
}

// qrRule splits a = [x y] and r = [square rest], where y and rest are empty unless a is wide.
func qrRule(c *call) {
	a, q, r, dr := c.in(0), c.out(0), c.out(1), c.upOrZeros(1)
	if rows, columns := a.knownDim(-2), a.knownDim(-1); c.flag("full_matrices") && (rows < 0 || rows > columns) {
		c.unsupported("with full matrices, unless the input is known not to be tall")
		return
	}
	zero, k, all := c.int(0), r.dim(-2), c.int(end)
	square, dRest := r.columns(zero, k), dr.columns(k, all)
	dq := c.upOrZeros(0).add(a.columns(k, all).dotH(dRest))
	half := square.dotH(dr.columns(zero, k)).sub(dq.hDot(q)).lowerHalf()
	dx := c.opWith("MatrixTriangularSolve", attrs{"lower": false}, square, dq.add(q.dot(half.add(half.adjoint()))).adjoint())
	c.set(0, c.concat(-1, dx.adjoint(), q.dot(dRest)))
}
