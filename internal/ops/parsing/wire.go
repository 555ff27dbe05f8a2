package parsing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Field numbers in Example and SequenceExample.
const (
	featuresField = 1 // of either message
	listsField    = 2 // of a SequenceExample
	repeatedField = 1 // of a map of features, a list of features or a list of values
	keyField      = 1 // of a map entry
	valueField    = 2
)

var errMalformed = errors.New("the bytes are not a valid protocol buffer")

// nextField splits off a message's first field. The value of a length-delimited one lacks its length.
func nextField(message []byte) (number protowire.Number, kind protowire.Type, value, rest []byte, err error) {
	// Nearly every field is short and delimited, with one byte each for tag and length.
	if len(message) >= 2 && message[0]&0x87 == byte(protowire.BytesType) && message[1] < 0x80 {
		if end := 2 + int(message[1]); end <= len(message) {
			return protowire.Number(message[0] >> 3), protowire.BytesType, message[2:end], message[end:], nil
		}
	}
	number, kind, size := protowire.ConsumeTag(message)
	if size < 0 {
		return 0, 0, nil, nil, errMalformed
	}
	message = message[size:]
	if kind == protowire.BytesType {
		value, size = protowire.ConsumeBytes(message)
	} else if size = protowire.ConsumeFieldValue(number, kind, message); size >= 0 {
		value = message[:size]
	}
	if size < 0 {
		return 0, 0, nil, nil, errMalformed
	}
	return number, kind, value, message[size:], nil
}

// eachMessage visits the length-delimited fields with one number.
func eachMessage(message []byte, wanted protowire.Number, visit func([]byte) error) error {
	for len(message) > 0 {
		number, kind, value, rest, err := nextField(message)
		if err == nil && number == wanted && kind == protowire.BytesType {
			err = visit(value)
		}
		if err != nil {
			return err
		}
		message = rest
	}
	return nil
}

// findEntries sets found[slots[key]] to the value of each wanted key in one of an example's maps.
// The last entry for a key wins, and a value that is absent is nil.
func findEntries(example []byte, field protowire.Number, slots map[string]int, found [][]byte) error {
	return eachMessage(example, field, func(entries []byte) error {
		return eachMessage(entries, repeatedField, func(entry []byte) error {
			key, value := entry[:0], entry[:0]
			for len(entry) > 0 {
				number, kind, content, rest, err := nextField(entry)
				switch {
				case err != nil || kind != protowire.BytesType:
					return errMalformed
				case number == keyField:
					key = content
				case number == valueField:
					value = content
				}
				entry = rest
			}
			if slot, wanted := slots[string(key)]; wanted {
				found[slot] = value
			}
			return nil
		})
	})
}

// kindTypes gives the type of the values in each field of a Feature.
var kindTypes = [...]tensor.DType{1: tensor.String, 2: tensor.Float32, 3: tensor.Int64}

// column gathers one feature's values, a row for each example or step.
type column struct {
	dtype  tensor.DType
	texts  []string
	floats []float32
	ints   []int64
	rows   []int // the splits of the values into rows
	steps  []int // for a feature list, the splits of the rows into examples
}

func (c *column) reset() {
	clear(c.texts)
	c.texts, c.floats, c.ints = c.texts[:0], c.floats[:0], c.ints[:0]
	c.rows, c.steps = append(c.rows[:0], 0), append(c.steps[:0], 0)
}

func (c *column) len() int { return len(c.texts) + len(c.floats) + len(c.ints) }

// addRow appends the values of a Feature message, and returns their number.
func (c *column) addRow(feature []byte) (count int, err error) {
	before := c.len()
	if len(feature) > 0 {
		number, kind, list, _, err := nextField(feature)
		switch {
		case err != nil || kind != protowire.BytesType || number < 1 || int(number) >= len(kindTypes):
			return 0, errMalformed
		case kindTypes[number] != c.dtype:
			return 0, fmt.Errorf("the values have type %v, not %v", kindTypes[number], c.dtype)
		}
		if err := c.addList(list); err != nil {
			return 0, err
		}
	}
	if err := makeRoom(&c.rows, 1); err != nil {
		return 0, err
	}
	c.rows = append(c.rows, c.len())
	return c.len() - before, nil
}

// addList appends a list of values. Numbers may be packed or not.
func (c *column) addList(list []byte) error {
	for len(list) > 0 {
		number, kind, value, rest, err := nextField(list)
		switch packed := kind == protowire.BytesType; {
		case err != nil || number != repeatedField:
			return errMalformed
		case c.dtype == tensor.String && packed:
			if err := makeRoom(&c.texts, 1); err != nil {
				return err
			}
			c.texts = append(c.texts, stringOf(value))
		case c.dtype == tensor.Float32 && (packed || kind == protowire.Fixed32Type) && len(value)%4 == 0:
			if err := makeRoom(&c.floats, len(value)/4); err != nil {
				return err
			}
			for ; len(value) >= 4; value = value[4:] {
				c.floats = append(c.floats, math.Float32frombits(binary.LittleEndian.Uint32(value)))
			}
		case c.dtype == tensor.Int64 && (packed || kind == protowire.VarintType):
			if err := makeRoom(&c.ints, len(value)); err != nil {
				return err
			}
			for len(value) > 0 {
				number, size := protowire.ConsumeVarint(value)
				if size < 0 {
					return errMalformed
				}
				c.ints, value = append(c.ints, int64(number)), value[size:]
			}
		default:
			return errMalformed
		}
		list = rest
	}
	return nil
}

// makeRoom lets a list take count more elements. Any number of features may read the same values, so the input does not bound it.
func makeRoom[T any](list *[]T, count int) error {
	if count <= cap(*list)-len(*list) {
		return nil
	}
	return grow(list, count)
}

func grow[T any](list *[]T, count int) error {
	var element T
	err := limits.Reserve(tensor.MulDims(len(*list)+len(*list)/4+count, int(unsafe.Sizeof(element))))
	if err == nil {
		*list = slices.Grow(*list, count)
	}
	return err
}

// copyTo copies the values in [start, end) to dst, from an offset on.
func (c *column) copyTo(dst *tensor.Tensor, offset, start, end int) {
	switch c.dtype {
	case tensor.String:
		copy(tensor.Data[string](dst)[offset:], c.texts[start:end])
	case tensor.Float32:
		copy(tensor.Data[float32](dst)[offset:], c.floats[start:end])
	default:
		copy(tensor.Data[int64](dst)[offset:], c.ints[start:end])
	}
}

// widest returns the longest distance between neighbouring splits.
func widest(splits []int) (most int) {
	for i := 1; i < len(splits); i++ {
		most = max(most, splits[i]-splits[i-1])
	}
	return most
}
