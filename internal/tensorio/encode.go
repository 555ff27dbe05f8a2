package tensorio

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxEmptyLists bounds the text for a tensor with no elements, whose other dimensions cost it nothing.
const maxEmptyLists = 1 << 20

func encodeProto(w io.Writer, t *tensor.Tensor) error {
	message, err := t.Proto()
	if err != nil {
		return err
	}
	data, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

func checkWritable(t *tensor.Tensor) error {
	if t.DType().Storage() == tensor.Variant {
		return status.Invalidf("a %v tensor cannot be written", t.DType())
	}
	if zero := slices.Index(t.Shape(), 0); zero >= 0 && t.Shape()[:zero].Len() > maxEmptyLists {
		return status.Errorf(status.ResourceExhausted, "an empty tensor of shape %v is too long to write as text", t.Shape())
	}
	return nil
}

// encodeCSV writes a row for each index of the first dimension.
func encodeCSV(w io.Writer, t *tensor.Tensor) error {
	if err := checkWritable(t); err != nil || t.Len() == 0 {
		return err
	}
	out := bufio.NewWriter(w) // which csv.Writer takes for its own buffer
	writer, cells := csv.NewWriter(out), make([]string, t.Shape()[min(1, t.Rank()):].Len())
	for start := 0; start < t.Len(); start += len(cells) {
		for i := range cells {
			if t.DType() == tensor.String {
				cells[i] = tensor.Data[string](t)[start+i]
			} else {
				cells[i] = t.Format(start + i)
			}
		}
		if len(cells) == 1 && cells[0] == "" {
			out.WriteString("\"\"\n") // csv.Writer would leave a blank line, which readers skip
		} else if err := writer.Write(cells); err != nil {
			return err
		}
	}
	writer.Flush()
	return writer.Error()
}

func encodeObject(w io.Writer, values Tensors) error {
	object := map[string]json.RawMessage{}
	for name, t := range values {
		var lists bytes.Buffer
		if err := EncodeLists(&lists, t); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		object[name] = lists.Bytes()
	}
	return json.NewEncoder(w).Encode(object)
}

// EncodeLists writes nested JSON lists. What JSON has no number for is a string:
// "NaN", "Infinity", "-Infinity" or "(1+2i)". Binary strings are {"b64": "..."}.
func EncodeLists(w io.Writer, t *tensor.Tensor) error {
	if err := checkWritable(t); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	writeLists(out, t)
	out.WriteByte('\n')
	return out.Flush()
}

func writeLists(out *bufio.Writer, t *tensor.Tensor) {
	if t.Rank() == 0 {
		out.Write(ElementJSON(t, 0))
		return
	}
	out.WriteByte('[')
	for i := range t.Dim(0) {
		if i > 0 {
			out.WriteByte(',')
		}
		writeLists(out, t.Row(i))
	}
	out.WriteByte(']')
}

// ElementJSON returns element i of t as EncodeLists writes it.
func ElementJSON(t *tensor.Tensor, i int) json.RawMessage {
	var text string
	if t.DType() == tensor.String {
		if value := tensor.Data[string](t)[i]; utf8.ValidString(value) {
			text = quoteJSON(value)
		} else {
			text = fmt.Sprintf(`{%q:%q}`, bytesKey, base64.StdEncoding.EncodeToString([]byte(value)))
		}
	} else if text = t.Format(i); t.DType().IsComplex() || text == "NaN" {
		text = quoteJSON(text)
	} else if strings.HasSuffix(text, "Inf") {
		text = quoteJSON(strings.TrimPrefix(text, "+") + "inity")
	}
	return json.RawMessage(text)
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always marshals
	return string(quoted)
}
