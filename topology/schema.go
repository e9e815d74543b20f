package topology

import (
	"bytes"
	"encoding/json"
)

// schema is a JSON Schema, or a part of one.
type schema map[string]any

// Schema returns the JSON Schema (draft 7) of a topology file, for editors. It checks keys and types;
// only Parse checks expressions, and how settings fit together.
func Schema() []byte {
	root := newBuilder("", Options{}).topology().
		with("$schema", "http://json-schema.org/draft-07/schema#").
		with("title", "eosproc topology")
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(root.schema()) // maps, slices and scalars always encode
	return out.Bytes()
}

func objectSchema(fields []field) schema {
	properties := schema{}
	var mustHave []string
	for _, f := range fields {
		properties[f.key] = f.shape.schema()
		if f.required {
			mustHave = append(mustHave, f.key)
		}
	}
	s := schema{"type": "object", "properties": properties, "additionalProperties": false}
	if mustHave != nil {
		s["required"] = mustHave
	}
	return s
}

func ofType(types ...string) func() schema {
	return func() schema {
		if len(types) == 1 {
			return schema{"type": types[0]}
		}
		return schema{"type": types}
	}
}

// orVariable also admits text with a variable in it, whose value an editor cannot know.
func orVariable(s schema) func() schema {
	return func() schema { return schema{"anyOf": []schema{s, {"type": "string", "pattern": `\$\{`}}} }
}

var (
	anyText   = ofType("string", "number")
	anyScalar = ofType("string", "number", "boolean")
	anyValue  = ofType("string", "number", "boolean", "null", "object", "array")
)
