package pb

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Raw is an encoded message. It gives access to fields that are too seldom needed to decode on every load.
type Raw []byte

// Undeclared returns the fields of a decoded message that its schema leaves out.
func Undeclared(message proto.Message) Raw { return Raw(message.ProtoReflect().GetUnknown()) }

// All returns the strings or messages in the field with a number, up to any damage.
func (r Raw) All(field protowire.Number) (found []Raw) {
	for len(r) > 0 {
		number, kind, size := protowire.ConsumeField(r)
		if size < 0 {
			break
		}
		if number == field && kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(r[protowire.SizeTag(number):])
			found = append(found, content)
		}
		r = r[size:]
	}
	return found
}

// Get returns the string or message in a field that is not repeated, or nil.
func (r Raw) Get(field protowire.Number) Raw {
	if all := r.All(field); len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}
