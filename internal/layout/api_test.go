package layout

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite "+listingName)

const (
	listingName = "testdata/api.txt"
	preface     = `# The public Go API. A line may be added, but never removed or changed, except that a constructor may gain options.
# "op" starts a generated constructor: its scope is left out, T is tf.Output, and its options follow in braces.
# To rewrite this file: go test ./internal/layout -run PublicAPI -update
`
)

// private is the folders whose packages no other module can use.
var private = []string{"cmd", "examples", "internal"}

func TestPublicAPI(t *testing.T) {
	var current []string
	for _, pkg := range slices.Sorted(maps.Keys(readImports(t))) {
		if !withinAny(pkg, private) {
			current = append(current, describePackage(t, pkg)...)
		}
	}
	if *update {
		writeListing(t, current)
	}
	recorded := readListing(t)
	for _, line := range without(recorded, current) {
		t.Errorf("removed or changed, which breaks programs: %s", line)
	}
	for _, line := range without(current, recorded) {
		t.Errorf("not in %s; if it is meant to stay for ever, run the test with -update: %s", listingName, line)
	}
}

func without(lines, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	})
}

// writeListing states each package once, above its lines.
func writeListing(t *testing.T, lines []string) {
	text, last := []byte(preface), ""
	for _, line := range lines {
		pkg, rest, _ := strings.Cut(line, ": ")
		if pkg != last {
			text, last = append(text, "\npackage "+pkg+"\n"...), pkg
		}
		text = append(text, rest+"\n"...)
	}
	if err := os.WriteFile(listingName, text, 0o644); err != nil {
		t.Fatal(err)
	}
}

func readListing(t *testing.T) (lines []string) {
	text, err := os.ReadFile(listingName)
	if err != nil {
		t.Fatal(err)
	}
	pkg := ""
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if name, found := strings.CutPrefix(line, "package "); found {
			pkg = name
		} else if line != "" && line[0] != '#' {
			lines = append(lines, pkg+": "+line)
		}
	}
	return lines
}

// describePackage returns a line for each exported name, on any platform.
func describePackage(t *testing.T, pkg string) (lines []string) {
	names, _ := filepath.Glob(filepath.Join("../..", pkg, "*.go"))
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		described := describeFile(file)
		if ast.IsGenerated(file) {
			described = foldConstructors(described)
		}
		for _, line := range described {
			lines = append(lines, path.Join("runnel", pkg)+": "+line)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func describeFile(file *ast.File) (lines []string) {
	ast.Inspect(file, dropParameterNames)
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			lines = append(lines, describeFunc(decl)...)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					lines = append(lines, describeType(spec)...)
				case *ast.ValueSpec:
					lines = append(lines, describeValues(decl.Tok, spec)...)
				}
			}
		}
	}
	return lines
}

// dropParameterNames takes out what no program can depend on.
func dropParameterNames(node ast.Node) bool {
	signature, ok := node.(*ast.FuncType)
	if !ok {
		return true
	}
	for _, fields := range []*ast.FieldList{signature.Params, signature.Results} {
		if fields == nil {
			continue
		}
		var unnamed []*ast.Field
		for _, field := range fields.List {
			unnamed = append(unnamed, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(len(field.Names), 1))...)
		}
		fields.List = unnamed
	}
	return true
}

func typeParameters(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	list := types.ExprString(&ast.FuncType{Params: fields})
	return "[" + list[len("func("):len(list)-1] + "]"
}

func describeFunc(decl *ast.FuncDecl) []string {
	name := decl.Name.Name + typeParameters(decl.Type.TypeParams)
	if decl.Recv != nil {
		receiver := types.ExprString(decl.Recv.List[0].Type)
		if !ast.IsExported(strings.TrimPrefix(receiver, "*")) {
			return nil
		}
		name = "(" + receiver + ") " + name
	}
	if !decl.Name.IsExported() {
		return nil
	}
	return []string{"func " + name + strings.TrimPrefix(types.ExprString(decl.Type), "func")}
}

func describeType(spec *ast.TypeSpec) []string {
	if !spec.Name.IsExported() {
		return nil
	}
	head := "type " + spec.Name.Name + typeParameters(spec.TypeParams) + " "
	if spec.Assign.IsValid() {
		return []string{head + "= " + types.ExprString(spec.Type)}
	}
	switch typ := spec.Type.(type) {
	case *ast.StructType:
		return append(describeFields(head+"struct, ", typ.Fields), head+"struct")
	case *ast.InterfaceType:
		isHidden := func(method *ast.Field) bool { return len(method.Names) > 0 && !method.Names[0].IsExported() }
		if slices.ContainsFunc(typ.Methods.List, isHidden) { // nobody else implements it, so it may grow
			return append(describeFields(head+"sealed interface, ", typ.Methods), head+"sealed interface")
		}
	case *ast.SelectorExpr:
		if types.ExprString(typ.X) == "binding" { // whose structs show no fields
			return []string{head + "struct"}
		}
	}
	return []string{head + types.ExprString(spec.Type)}
}

func describeFields(head string, fields *ast.FieldList) (lines []string) {
	for _, field := range fields.List {
		if len(field.Names) == 0 {
			lines = append(lines, head+"embedded "+types.ExprString(field.Type))
		}
		for _, name := range field.Names {
			if name.IsExported() {
				lines = append(lines, head+name.Name+" "+types.ExprString(field.Type))
			}
		}
	}
	return lines
}

// describeValues gives only the type of a conversion, whose operand is an internal name.
func describeValues(kind token.Token, spec *ast.ValueSpec) (lines []string) {
	for i, name := range spec.Names {
		line := kind.String() + " " + name.Name
		if spec.Type != nil {
			line += " " + types.ExprString(spec.Type)
		}
		if kind == token.CONST && i < len(spec.Values) {
			if conversion, ok := spec.Values[i].(*ast.CallExpr); ok {
				line += " " + types.ExprString(conversion.Fun)
			} else {
				line += " = " + types.ExprString(spec.Values[i])
			}
		}
		if name.IsExported() {
			lines = append(lines, line)
		}
	}
	return lines
}

var abbreviate = strings.NewReplacer("(*Scope, ", "(", "(*Scope)", "()", "tf.Output", "T", "tf.", "")

// foldConstructors makes one line of a constructor, the type of its options, and those, which follow it in its file.
func foldConstructors(lines []string) (folded []string) {
	op := ""
	for _, line := range lines {
		function, isFunc := strings.CutPrefix(line, "func ")
		name, parameters, _ := strings.Cut(function, "(")
		option, returnsOption := strings.CutSuffix(function, " "+op+"Attr")
		option, isNamedForOp := strings.CutPrefix(option, op)
		switch last := len(folded) - 1; {
		case isFunc && strings.HasPrefix(parameters, "*Scope"):
			op, folded = name, append(folded, "op "+abbreviate.Replace(strings.Replace(function, "..."+name+"Attr", "...", 1)))
		case op != "" && line == "type "+op+"Attr func(attrs)":
			folded[last] += " { }"
		case op != "" && isFunc && returnsOption && isNamedForOp:
			folded[last] = strings.TrimSuffix(folded[last], "}") + abbreviate.Replace(option) + " }"
		default:
			op, folded = "", append(folded, line)
		}
	}
	return folded
}
