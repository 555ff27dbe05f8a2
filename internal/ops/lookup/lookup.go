// Package lookup holds the hash tables.
package lookup

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	for name, create := range map[string]constructor{
		"HashTable":                 newStatic,
		"MutableHashTable":          newMutable,
		"MutableHashTableOfTensors": newMutable,
		"MutableDenseHashTable":     newDense,
	} {
		r.Add(
			kernel.Op{Name: name, Shape: referenceShape, Run: create.named},
			kernel.Op{Name: name + "V2", Shape: kernel.ScalarOutputs, Run: create.named},
			kernel.Op{Name: "Anonymous" + name, Shape: kernel.ScalarOutputs, Run: create.anonymous},
		)
	}
	for _, op := range []kernel.Op{
		{Name: "LookupTableFind", Shape: kernel.UnknownOutputs, Run: onTable(find)},
		{Name: "LookupTableInsert", Shape: kernel.ScalarOutputs, Run: onTable(insert)},
		{Name: "LookupTableImport", Shape: kernel.ScalarOutputs, Run: onTable(importEntries)},
		{Name: "LookupTableExport", Shape: kernel.UnknownOutputs, Run: onTable(exportEntries)},
		{Name: "LookupTableSize", Shape: kernel.ScalarOutputs, Run: onTable(size)},
		{Name: "InitializeTable", Shape: initializeShape, Run: onTable(initialize)},
		{Name: "InitializeTableFromTextFile", Shape: textFileShape, Run: onTable(initializeFromTextFile)},
	} {
		v2 := op
		v2.Name += "V2"
		r.Add(op, v2)
	}
	r.Add(kernel.Op{Name: "LookupTableRemoveV2", Shape: kernel.ScalarOutputs, Run: onTable(remove)})
}

// table is what the ops ask of any kind of table. They have checked types, and
// all but replace's shapes, against its schema. It is safe for concurrent use.
type table interface {
	tensor.Object
	describe() *schema
	size() int
	find(run *kernel.Run, keys, defaults, out *tensor.Tensor) error
	insert(run *kernel.Run, keys, values *tensor.Tensor) error
	remove(run *kernel.Run, keys *tensor.Tensor) error
	replace(run *kernel.Run, keys, values *tensor.Tensor) error
	export(run *kernel.Run) (keys, values *tensor.Tensor, err error)
}

// schema is the types and shapes of a table's keys and values.
type schema struct {
	keyType, valueType   tensor.DType
	keyShape, valueShape tensor.Shape
}

func newSchema(n *kernel.Node) (schema, error) {
	s := schema{keyType: n.Attr.Type("key_dtype"), valueType: n.Attr.Type("value_dtype")}
	if s.keyType != tensor.String && s.keyType != tensor.Int64 && s.keyType != tensor.Int32 || !s.valueType.Valid() {
		return s, status.Invalidf("there is no table from %v to %v", s.keyType, s.valueType)
	}
	if n.Attr.Has("value_shape") {
		shape := n.Attr.Shape("value_shape")
		if !shape.Known() || len(shape.Dims) > 1 {
			return s, status.Invalidf("a table's values must be scalars or vectors, not of shape %v", shape)
		}
		s.valueShape = shape.Dims
	}
	return s, nil
}

func (s *schema) describe() *schema { return s }

func (s *schema) checkTypes(keys, values tensor.DType) error {
	if keys != s.keyType || values != s.valueType {
		return status.Invalidf("the table maps %v to %v, not %v to %v", s.keyType, s.valueType, keys, values)
	}
	return nil
}

// valuesShape returns the shape of the values of some keys.
func (s *schema) valuesShape(keys *tensor.Tensor) (tensor.Shape, error) {
	outer := keys.Rank() - len(s.keyShape)
	if outer < 0 || !keys.Shape()[outer:].Equal(s.keyShape) {
		return nil, status.Invalidf("keys of shape %v must end with the table's key shape %v", keys.Shape(), s.keyShape)
	}
	return append(keys.Shape()[:outer:outer], s.valueShape...), nil
}

func (s *schema) checkShapes(keys, values *tensor.Tensor) error {
	shape, err := s.valuesShape(keys)
	if err == nil && !shape.Equal(values.Shape()) {
		return status.Invalidf("the values must have shape %v, but have shape %v", shape, values.Shape())
	}
	return err
}

type constructor func(c *kernel.Context, s schema) (table, error)

func referenceShape(s *kernel.Shapes) { s.Set(0, 2) }

func (create constructor) named(c *kernel.Context) error {
	s, err := newSchema(c.Node)
	if err != nil {
		return err
	}
	key := kernel.SharedKey(c.Node, "table")
	if c.Attr.String("shared_name") == "" && !c.Attr.Bool("use_node_name_sharing") {
		key.Kind = "private table"
	}
	t, err := kernel.Obtain(c.Resources, key, func() (table, error) { return create(c, s) })
	if err != nil {
		return err
	}
	c.Set(0, tensor.Handle(t))
	return t.describe().checkTypes(s.keyType, s.valueType)
}

func (create constructor) anonymous(c *kernel.Context) error {
	s, err := newSchema(c.Node)
	if err != nil {
		return err
	}
	t, err := create(c, s)
	c.Set(0, tensor.Handle(t))
	return err
}

func onTable(run func(c *kernel.Context, t table) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		t, err := kernel.Object[table](c, 0)
		if err != nil {
			return err
		}
		return run(c, t)
	}
}

func find(c *kernel.Context, t table) error {
	s, keys, defaults := t.describe(), c.In(1), c.In(2)
	if err := s.checkTypes(keys.DType(), defaults.DType()); err != nil {
		return err
	}
	shape, err := s.valuesShape(keys)
	if err != nil {
		return err
	}
	if !defaults.Shape().Equal(s.valueShape) && !defaults.Shape().Equal(shape) {
		return status.Invalidf("the default must have shape %v or %v, but has shape %v", s.valueShape, shape, defaults.Shape())
	}
	out, err := c.Alloc(0, shape...)
	if err != nil {
		return err
	}
	return t.find(c.Run, keys, defaults, out)
}

func insert(c *kernel.Context, t table) error {
	if err := t.describe().checkTypes(c.InTypes[1], c.InTypes[2]); err != nil {
		return err
	}
	if err := t.describe().checkShapes(c.In(1), c.In(2)); err != nil {
		return err
	}
	return t.insert(c.Run, c.In(1), c.In(2))
}

func remove(c *kernel.Context, t table) error {
	s := t.describe()
	if err := s.checkTypes(c.InTypes[1], s.valueType); err != nil {
		return err
	}
	if _, err := s.valuesShape(c.In(1)); err != nil {
		return err
	}
	return t.remove(c.Run, c.In(1))
}

func importEntries(c *kernel.Context, t table) error {
	if err := t.describe().checkTypes(c.InTypes[1], c.InTypes[2]); err != nil {
		return err
	}
	return t.replace(c.Run, c.In(1), c.In(2))
}

func exportEntries(c *kernel.Context, t table) error {
	if err := t.describe().checkTypes(c.OutTypes[0], c.OutTypes[1]); err != nil {
		return err
	}
	keys, values, err := t.export(c.Run)
	c.Set(0, keys)
	c.Set(1, values)
	return err
}

func size(c *kernel.Context, t table) error {
	kernel.Out[int64](c, 0)[0] = int64(t.size())
	return nil
}

func initializeShape(s *kernel.Shapes) {
	s.Merge("the numbers of keys and of values", s.Rank(1, 1)[0], s.Rank(2, 1)[0])
}

func initialize(c *kernel.Context, t table) error {
	if _, ok := t.(*static); !ok {
		return status.Invalidf("a %s cannot be initialized", t.TypeName())
	}
	return importEntries(c, t)
}
