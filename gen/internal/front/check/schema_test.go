package check_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/gen/internal/front/check"
)

// validator returns a function that judges a spec as an editor would.
func validator(t *testing.T) func(spec []byte) error {
	schema, err := jsonschema.NewCompiler().Compile("../../../../spec/kiln.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(spec []byte) error {
		var document any
		if err := yaml.Unmarshal(spec, &document); err != nil {
			t.Fatalf("%v in\n%s", err, spec)
		}
		return schema.Validate(document)
	}
}

func TestSchemaAcceptsGoodSpecs(t *testing.T) {
	validate := validator(t)
	specs := docExamples(t)
	for path, archive := range archives(t) {
		for _, f := range fixtures(path, archive) {
			// JSON has neither infinities nor a key null.
			if text := string(f.spec); f.valid && !strings.Contains(text, ".inf") && !strings.Contains(text, "null:") {
				specs = append(specs, f.spec)
			}
		}
	}
	shipped, _ := filepath.Glob("../../../../spec/*.yaml")
	for _, path := range shipped {
		specs = append(specs, read(t, path))
	}
	for _, spec := range specs {
		if err := validate(spec); err != nil {
			t.Errorf("%v in\n%s", err, spec)
		}
	}
}

func TestSchemaAcceptsSharedSpecs(t *testing.T) {
	validate := validator(t)
	for _, path := range sharedSpecs(t) {
		if _, err := check.Load(path, read(t, path)); err != nil {
			continue
		}
		if err := validate(read(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestSchemaAndLoadRefuseBadSpecs(t *testing.T) {
	validate := validator(t)
	for _, spec := range []string{
		"kiln: 2",
		"bufers: {}",
		"dims: {N: 0}",
		"dims: {N: 1.5}",
		"dims: {for: 1}",
		"dims: {my-dim: 1}",
		"shapes: {S: [1, 1, 1, 1, 1, 1, 1, 1, 1]}",
		"shapes: {S: [-1]}",
		"consts: {c: {text: a}}",
		"params: {p: u8}",
		"params: {p: {default: 1}}",
		"buffers: {x: f32}",
		"buffers: {x: {shape: [1]}}",
		"buffers: {x: {type: float}}",
		"buffers: {x: {type: f32, role: input}}",
		"buffers: {x: {type: f32, shape: 3}}",
		"buffers: {x: {type: f32, boundry: zero}}",
		"buffers: {x: {type: f32, shape: [2, 2], format: csr}}",
		"funcs: {f: 1}",
		"rules: {r: [a = 1]}",
		"rules: {r: {workgroup: 64}}",
		"rules: {r: {do: '', workgroup: 0}}",
		"rules: {r: {do: '', fuse: never}}",
		"programs: {p: r}",
		"programs: {p: [{steps: []}]}",
		"programs: {p: [{repeat: 1, steps: [], unless: true}]}",
		"programs: {p: {steps: [], dispatches: -1}}",
		"distribute: [N]",
	} {
		if validate([]byte(spec)) == nil {
			t.Errorf("the schema accepts %s", spec)
		}
		if _, err := check.Load("s.yaml", []byte(spec)); err == nil {
			t.Errorf("Load accepts %s", spec)
		}
	}
}
