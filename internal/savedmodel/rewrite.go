package savedmodel

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/checkpoint"
	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// maxAssetDepth stops a walk that a link has led in a circle.
const maxAssetDepth = 32

// Rewrite returns the model with new values for some of meta's variables, by the names of their nodes.
// Everything else is read again from the model's folder, its assets through own, and kept byte for byte.
func (f *File) Rewrite(meta *pb.MetaGraphDef, own vfs.FS, values map[string]*checkpoint.Variable) (_ *Content, err error) {
	if f.Frozen {
		return nil, status.Invalidf("%s is a frozen graph, which has no variables to save", f.Path)
	}
	c := &Content{mainName: binaryName, others: map[string][]byte{}}
	if c.main, err = vfs.ReadFile(f.files, f.Path, tensor.MaxBytes()); err != nil {
		return nil, err
	}
	if _, isText := firstTextField(c.main); isText {
		c.mainName = textName
	}
	var now File
	if now.decode(c.main, decoder{whole: f.whole}) != nil || !slices.ContainsFunc(now.MetaGraphs, func(m *pb.MetaGraphDef) bool { return proto.Equal(m, meta) }) {
		return nil, status.Errorf(status.FailedPrecondition, "%s has changed since the model was loaded", f.Path)
	}
	for _, path := range companions {
		if err := c.copyIn(own, f.Dir, path, maxAssetDepth); err != nil {
			return nil, err
		}
	}
	reader, err := bundle.Open(f.files, variablesPrefix(f.Dir))
	if errors.Is(err, fs.ErrNotExist) && len(values) == 0 {
		return c, nil
	} else if err != nil {
		return nil, err
	}
	defer reader.Close()
	g, err := graph.New(meta.GraphDef)
	if err != nil {
		return nil, err
	}
	if err := f.checkInitOp(meta, g, values); err != nil {
		return nil, err
	}
	sources, err := locateVariables(meta, g, reader)
	if err != nil {
		return nil, err
	}
	c.variables, err = replaceValues(reader, sources, values)
	return c, err
}

// checkInitOp refuses a model that would throw its trained values away each time it is loaded.
func (f *File) checkInitOp(meta *pb.MetaGraphDef, g *graph.Graph, values map[string]*checkpoint.Variable) error {
	startup, err := f.Startup(meta)
	if err != nil || startup.init == "" {
		return err
	}
	nodes, err := g.Select(graph.Request{Feeds: startup.Request().Feeds, Targets: []string{startup.init}})
	for _, node := range nodes {
		if !isAssignment(node) {
			continue
		}
		if name, _ := graph.ParseName(node.Input[0]); values[name] != nil && values[name].Trainable {
			return status.Errorf(status.FailedPrecondition, "the model's init op resets variable %q, so a new value would be lost on loading", name)
		}
	}
	return err
}

// copyIn reads a file or a folder of the model, if it has one.
func (c *Content) copyIn(files vfs.FS, dir, path string, depth int) error {
	name := vfs.Join(dir, path)
	info, err := files.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		c.others[path], err = vfs.ReadFile(files, name, tensor.MaxBytes())
		return err
	case depth == 0:
		return status.Invalidf("the folders of %s are nested too deeply", name)
	}
	names, err := files.List(name)
	for i := 0; err == nil && i < len(names); i++ {
		err = c.copyIn(files, dir, vfs.Join(path, names[i]), depth-1)
	}
	return err
}

// locateVariables returns the node to which each stored tensor belongs. Keras 3 stores a weight
// twice, once for the restore op and once for Python's objects, and both belong to the same node.
func locateVariables(meta *pb.MetaGraphDef, g *graph.Graph, reader *bundle.Reader) (map[stored]string, error) {
	nodes, err := restoredFrom(meta.SaverDef, g)
	if err != nil {
		return nil, err
	}
	objects, err := checkpoint.ReadGraph(reader)
	for node, id := range boundVariables(meta, g) {
		if key, _ := objects.Variable(id); key != "" {
			nodes[stored{key: key}] = node.Name
		}
	}
	return nodes, err
}

// replaceValues returns all that a checkpoint holds, with the new values in place of the old.
func replaceValues(reader *bundle.Reader, nodes map[stored]string, values map[string]*checkpoint.Variable) (items []bundle.Item, err error) {
	saved, parts := map[*checkpoint.Variable]bool{}, map[string][]string{}
	for place := range nodes {
		parts[place.key] = append(parts[place.key], place.slice)
	}
	for _, key := range reader.Names() {
		if parts[key] == nil {
			parts[key] = []string{""}
		}
		for _, spec := range slices.Sorted(slices.Values(parts[key])) {
			v := values[nodes[stored{key, spec}]]
			item, err := replaceValue(reader, key, spec, v)
			if err != nil {
				return nil, err
			}
			items, saved[v] = append(items, item), true
		}
	}
	for _, node := range slices.Sorted(maps.Keys(values)) {
		if v := values[node]; v.Trainable && !saved[v] { // the init op fills others, such as the paths of assets
			return nil, status.Errorf(status.Unimplemented, "the model's checkpoint has no place for variable %q", node)
		}
	}
	return items, nil
}

func replaceValue(reader *bundle.Reader, key, spec string, v *checkpoint.Variable) (item bundle.Item, err error) {
	item.Name = key
	if item.Slice, err = bundle.ParseSlice(spec); err != nil {
		return item, err
	}
	old, err := reader.Select(key, item.Slice)
	switch {
	case err != nil:
	case v == nil:
		item.Value, err = old.Read()
	case v.Value.DType() != old.DType:
		err = status.Invalidf("variable %q holds %v, but the model saves it as %v", v.Name, v.Value.DType(), old.DType)
	default:
		item.Value = v.Value
	}
	return item, err
}
