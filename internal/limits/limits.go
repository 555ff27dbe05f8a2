// Package limits bounds what a model or an input may ask of the process.
package limits

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
)

// Limit is one of the adjustable limits.
type Limit int

// The limits. docs/limits.md says what each counts.
const (
	Memory Limit = iota
	Nodes
	CallDepth
	Nesting
	ImagePixels
	Decompressed
	count
)

// maxDepth keeps a raised limit on recursion well within a goroutine's stack.
const maxDepth = 10_000

var table = [count]struct {
	name, unit     string
	standard, most int
	code           status.Code
}{
	Memory:       {"memory", "bytes", 0, math.MaxInt, status.ResourceExhausted},
	Nodes:        {"nodes", "nodes", 2_000_000, math.MaxInt, status.ResourceExhausted},
	CallDepth:    {"call-depth", "calls", 100, maxDepth, status.InvalidArgument},
	Nesting:      {"nesting", "messages", 100, maxDepth, status.InvalidArgument},
	ImagePixels:  {"image-pixels", "pixels", 200_000_000, math.MaxInt, status.ResourceExhausted},
	Decompressed: {"decompressed", "bytes", min(4<<30, math.MaxInt), math.MaxInt, status.ResourceExhausted},
}

func (l Limit) String() string { return table[l].name }

// Names lists the limits as [Set.Parse] spells them.
func Names() []string {
	var names []string
	for l := range count {
		names = append(names, l.String())
	}
	return names
}

// Set gives the limits their values. Zero means the default.
type Set [count]int

// variable is the environment variable that changes the defaults, for the doors that have no options.
const variable = "RUNNEL_LIMITS"

var fromEnvironment = sync.OnceValue(func() (s Set) {
	if err := s.Parse(os.Getenv(variable)); err != nil {
		fmt.Fprintf(os.Stderr, "runnel: ignoring %s: %v\n", variable, err)
		return Set{}
	}
	return s
})

// Get returns the value of a limit.
func (s *Set) Get(l Limit) int {
	if value := s.chosen(l); value > 0 {
		return value
	}
	if l == Memory {
		return Capacity() / 2 // the rest is for weights, inputs and garbage
	}
	return table[l].standard
}

func (s *Set) chosen(l Limit) int {
	if s[l] > 0 {
		return s[l]
	}
	return fromEnvironment()[l]
}

// AtLoad returns the memory limit for a model's file and weights, which by default may fill the process.
func (s *Set) AtLoad() int { return cmp.Or(s.chosen(Memory), Capacity()) }

// Check returns an error if amount is above a limit. A negative amount is one that overflowed.
func (s *Set) Check(l Limit, amount int, what string) error {
	if limit := s.Get(l); amount < 0 || amount > limit {
		return l.Exceeded(limit, what)
	}
	return nil
}

// Exceeded returns the error for something that is above the limit's value.
func (l Limit) Exceeded(value int, what string) error {
	return status.Errorf(table[l].code, "%s is above the %v limit of %d %s", what, l, value, table[l].unit)
}

// Validate returns an error if a value is out of its range.
func (s *Set) Validate() error {
	for l := range count {
		if s[l] < 0 || s[l] > table[l].most {
			return status.Invalidf("the %v limit must be from 1 to %d, not %d", l, table[l].most, s[l])
		}
	}
	return nil
}

// Parse changes the limits that a list such as "memory=4GB,nodes=5000000" names.
func (s *Set) Parse(list string) error {
	for _, item := range strings.FieldsFunc(list, func(c rune) bool { return c == ',' }) {
		name, text, _ := strings.Cut(item, "=")
		l := Limit(slices.Index(Names(), strings.TrimSpace(name)))
		if l < 0 {
			return fmt.Errorf("there is no limit %q; the limits are %s", name, strings.Join(Names(), ", "))
		}
		parse := parseCount
		if table[l].unit == "bytes" {
			parse = ParseSize
		}
		var err error
		if s[l], err = parse(strings.TrimSpace(text)); err != nil {
			return fmt.Errorf("%v: %w", l, err)
		}
	}
	return s.Validate()
}

func parseCount(text string) (int, error) {
	if value, err := strconv.Atoi(text); err == nil && value > 0 {
		return value, nil
	}
	return 0, errors.New("want a whole number above zero")
}

// ParseSize reads bytes with an optional unit. Units are powers of 1024.
func ParseSize(text string) (int, error) {
	digits := strings.TrimRight(text, "KMGTIBkmgtib ")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text[len(digits):])), "B"), "I")
	power := slices.Index([]string{"", "K", "M", "G", "T"}, unit)
	value, err := strconv.ParseFloat(digits, 64)
	if size := value * math.Pow(1024, float64(power)); err == nil && power >= 0 && size >= 1 && size < math.MaxInt {
		return int(size), nil
	}
	return 0, errors.New("want a size such as 512MB or 4GB")
}
