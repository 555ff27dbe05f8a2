package oplist

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// APIDefs says how a binding should name and document each op of a list. It is safe for concurrent use.
type APIDefs struct {
	mu   sync.Mutex
	defs map[string]*pb.ApiDef
	read bool
}

// NewAPIDefs starts each op under its own names.
func NewAPIDefs(ops *pb.OpList) *APIDefs {
	a := &APIDefs{defs: make(map[string]*pb.ApiDef, len(ops.Op))}
	for _, op := range ops.Op {
		def := &pb.ApiDef{GraphOpName: op.Name, Visibility: pb.ApiDef_VISIBLE, Endpoint: []*pb.ApiDef_Endpoint{{Name: op.Name}}}
		for _, arg := range op.InputArg {
			def.InArg = append(def.InArg, &pb.ApiDef_Arg{Name: arg.Name, RenameTo: arg.Name})
			def.ArgOrder = append(def.ArgOrder, arg.Name)
		}
		for _, arg := range op.OutputArg {
			def.OutArg = append(def.OutArg, &pb.ApiDef_Arg{Name: arg.Name, RenameTo: arg.Name})
		}
		for _, attr := range op.Attr {
			def.Attr = append(def.Attr, &pb.ApiDef_Attr{Name: attr.Name, RenameTo: attr.Name, DefaultValue: attr.DefaultValue})
		}
		a.defs[op.Name] = def
	}
	return a
}

// Put lays ApiDefs in text form over what is known, and ignores those of other ops. It must precede any Get.
func (a *APIDefs) Put(text string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.read {
		return status.Errorf(status.FailedPrecondition, "ApiDefs cannot be added once one has been read")
	}
	patches := new(pb.ApiDefs)
	if err := prototext.Unmarshal([]byte(quoteBlocks(text)), patches); err != nil {
		return status.Invalidf("cannot parse the ApiDefs: %w", err)
	}
	for _, patch := range patches.Op {
		if def := a.defs[patch.GraphOpName]; def != nil {
			if err := overlay(def, patch); err != nil {
				return err
			}
		}
	}
	return nil
}

// quoteBlocks turns each value that is written from "<<END" to a line that starts with END into a string.
func quoteBlocks(text string) string {
	var out strings.Builder
	for text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		field, value, _ := strings.Cut(line, ":")
		if end, isBlock := strings.CutPrefix(strings.TrimLeft(value, " "), "<<"); isBlock {
			value, text, _ = strings.Cut("\n"+text, "\n"+end)
			line = field + ": " + strconv.Quote(strings.TrimPrefix(value, "\n"))
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

func overlay(def, patch *pb.ApiDef) error {
	refuse := func(what, name string) error {
		return status.Errorf(status.FailedPrecondition, "op %s has no %s named %q", def.GraphOpName, what, name)
	}
	for _, args := range [][2][]*pb.ApiDef_Arg{{def.InArg, patch.InArg}, {def.OutArg, patch.OutArg}} {
		for _, given := range args[1] {
			arg := named(args[0], given.Name)
			if arg == nil {
				return refuse("argument", given.Name)
			}
			proto.Merge(arg, given)
		}
	}
	for _, given := range patch.Attr {
		attr := named(def.Attr, given.Name)
		if attr == nil {
			return refuse("attribute", given.Name)
		}
		attr.RenameTo, attr.Description = cmp.Or(given.RenameTo, attr.RenameTo), cmp.Or(given.Description, attr.Description)
		attr.DefaultValue = cmp.Or(given.DefaultValue, attr.DefaultValue)
	}
	if len(patch.ArgOrder) > 0 {
		if !slices.Equal(slices.Sorted(slices.Values(patch.ArgOrder)), slices.Sorted(slices.Values(def.ArgOrder))) {
			return status.Errorf(status.FailedPrecondition, "%q is not an order of the inputs of op %s", patch.ArgOrder, def.GraphOpName)
		}
		def.ArgOrder = patch.ArgOrder
	}
	if len(patch.Endpoint) > 0 {
		def.Endpoint = patch.Endpoint
	}
	def.Visibility, def.Summary = cmp.Or(patch.Visibility, def.Visibility), cmp.Or(patch.Summary, def.Summary)
	def.Description = cmp.Or(patch.Description, def.Description)
	if patch.DescriptionPrefix != "" {
		def.Description = patch.DescriptionPrefix + "\n" + def.Description
	}
	if patch.DescriptionSuffix != "" {
		def.Description += "\n" + patch.DescriptionSuffix
	}
	return nil
}

func named[T interface{ GetName() string }](list []T, name string) (found T) {
	if i := slices.IndexFunc(list, func(item T) bool { return item.GetName() == name }); i >= 0 {
		found = list[i]
	}
	return found
}

// Get returns an op's ApiDef. Names that its prose has in backticks follow any renaming.
func (a *APIDefs) Get(op string) (*pb.ApiDef, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.read = true
	if a.defs[op] == nil {
		return nil, status.Errorf(status.NotFound, "there is no ApiDef for op %q", op)
	}
	def := proto.CloneOf(a.defs[op])
	prose := []*string{&def.Summary, &def.Description}
	var renames []string
	rename := func(from, to string) { renames = append(renames, "`"+from+"`", "`"+to+"`") }
	rename(op, def.Endpoint[0].Name)
	for _, arg := range slices.Concat(def.InArg, def.OutArg) {
		rename(arg.Name, arg.RenameTo)
		prose = append(prose, &arg.Description)
	}
	for _, attr := range def.Attr {
		rename(attr.Name, attr.RenameTo)
		prose = append(prose, &attr.Description)
	}
	replacer := strings.NewReplacer(renames...)
	for _, text := range prose {
		*text = replacer.Replace(*text)
	}
	return def, nil
}
