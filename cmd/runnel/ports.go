package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/tensorio"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// splitNamed cuts NAME=VALUE where the model knows the name, since either side may hold "=".
// Of several such cuts it takes the last one whose value is plausible. If there is
// none, the error is the model's answer to the shortest name, which lists the right ones.
func splitNamed(argument string, resolve func(string) (model.Port, error), plausible func(string) bool) (name, value string, err error) {
	for i, c := range argument {
		if c != '=' {
			continue
		}
		if _, unknown := resolve(argument[:i]); unknown != nil {
			if err == nil {
				err = unknown
			}
		} else if name == "" || plausible(argument[i+1:]) {
			name, value = argument[:i], argument[i+1:]
		}
	}
	switch {
	case name != "" && (plausible(value) || !plausible(argument)):
		return name, value, nil
	case err == nil || plausible(argument):
		return "", argument, nil
	}
	return "", "", err
}

func isSource(text string) bool {
	_, err := vfs.System{}.Stat(text)
	return err == nil || strings.IndexAny(text, `[{"`) == 0
}

// isTarget tells a path such as ./a=b.npy or a=b/out.npy from a misspelt name, by its folder.
func isTarget(path string) bool {
	folder, _ := filepath.Split(path)
	info, err := vfs.System{}.Stat(folder)
	return err == nil && info.IsDir()
}

// read returns the tensors that the --input arguments give.
func (f *inputFlags) read(signature *model.Signature) (tensorio.Tensors, error) {
	feeds, options := tensorio.Tensors{}, f.options
	options.Limits = signature.Limits()
	for _, argument := range f.arguments {
		name, source, err := splitNamed(argument, signature.Input, isSource)
		if err != nil {
			return nil, err
		}
		if source == "" {
			return nil, usagef("--input %q names no file", argument)
		}
		specs := specsOf(signature.Inputs...)
		if name != "" {
			port, err := signature.Input(name)
			if err != nil {
				return nil, err
			}
			specs = specsOf(port)
		}
		values, err := tensorio.Read(source, specs, options)
		if err != nil {
			return nil, err
		}
		for key, value := range values {
			if feeds[key] != nil {
				return nil, usagef("input %q is given twice", key)
			}
			feeds[key] = value
		}
	}
	return feeds, nil
}

func specsOf(ports ...model.Port) tensorio.Specs {
	specs := tensorio.Specs{}
	for _, port := range ports {
		specs[port.Key] = tensorio.Spec{DType: port.DType, Shape: port.Shape, Optional: port.Optional}
	}
	return specs
}

// request is what the --output arguments ask for.
type request struct {
	files []tensorio.Output
	// printed and computed are names of outputs.
	printed, computed []string
}

func parseOutputs(arguments []string, signature *model.Signature) (request, error) {
	var r request
	var all []string
	for _, port := range signature.Outputs {
		all = append(all, port.Key)
	}
	if len(arguments) == 0 {
		return request{printed: all, computed: all}, nil
	}
	for _, argument := range arguments {
		_, unknown := signature.Output(argument)
		if unknown == nil {
			r.printed, r.computed = append(r.printed, argument), append(r.computed, argument)
			continue
		}
		name, path, err := splitNamed(argument, signature.Output, isTarget)
		switch {
		case err != nil:
			return r, fmt.Errorf("%w; to write a file with = in its name, give its folder, as in ./a=b.npy", err)
		case name != "":
			r.computed = append(r.computed, name)
		case filepath.Ext(path) == "":
			return r, unknown
		case tensorio.HoldsMany(path):
			r.computed = append(r.computed, all...)
		case len(all) == 1:
			name, r.computed = all[0], append(r.computed, all[0])
		default:
			return r, usagef("say which of the outputs %q goes to %s, as NAME=FILE, or write all to a .npz or .json file", all, path)
		}
		file := tensorio.Output{Path: path, Name: name}
		if err := file.Check(); err != nil {
			return r, usageError{err}
		}
		if slices.ContainsFunc(r.files, func(other tensorio.Output) bool { return filepath.Clean(other.Path) == filepath.Clean(path) }) {
			return r, usagef("two outputs would be written to %s", path)
		}
		r.files = append(r.files, file)
	}
	r.computed = slices.Compact(slices.Sorted(slices.Values(r.computed)))
	return r, nil
}
