package setting

import "maps"

// Schema is a JSON Schema, or a part of one.
type Schema map[string]any

func (s Schema) itself() Schema { return s }

// With returns a copy of the schema that has one more keyword.
func (s Schema) With(keyword string, value any) Schema {
	s = maps.Clone(s)
	s[keyword] = value
	return s
}

// These schemas are shared, and must not be modified.
var (
	// AnyText also admits a number, because YAML reads an unquoted name such as 2024 as one.
	AnyText   = OfType("string", "number")
	AnyScalar = OfType("string", "number", "boolean")
	AnyValue  = OfType("string", "number", "boolean", "null", "object", "array")

	textWithVariable = Schema{"type": "string", "pattern": `\$\{`}
)

// OfType admits values of these JSON types.
func OfType(types ...string) Schema {
	if len(types) == 1 {
		return Schema{"type": types[0]}
	}
	return Schema{"type": types}
}

// AnyOf admits what one of the schemas admits.
func AnyOf(schemas ...Schema) Schema { return Schema{"anyOf": schemas} }

// OrVariable also admits text with a variable in it, whose value an editor cannot know.
func OrVariable(s Schema) Schema { return AnyOf(s, textWithVariable) }

func objectSchema(fields []Field) Schema {
	properties := Schema{}
	var required []string
	for _, f := range fields {
		description := f.Help
		if fallback := f.DefaultValue + f.DefaultInWords; fallback != "" {
			description += " Default: " + fallback + "."
		}
		properties[f.Key] = f.Shape.Schema().With("description", description)
		if f.Required {
			required = append(required, f.Key)
		}
	}
	s := Schema{"type": "object", "properties": properties, "additionalProperties": false}
	if required != nil {
		s["required"] = required
	}
	return s
}
