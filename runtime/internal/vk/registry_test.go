//go:build linux && (amd64 || arm64) && !kiln_nogpu

package vk

import (
	"cmp"
	"encoding/xml"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A registry is the part of vk.xml that defines structures and constants.
type registry struct {
	Types []struct {
		Category string `xml:"category,attr"`
		Name     string `xml:"name,attr"`
		Inner    string `xml:"name"`
		Base     string `xml:"type"`
		Members  []struct {
			API  string `xml:"api,attr"`
			Type string `xml:"type"`
			Name string `xml:"name"`
			Enum string `xml:"enum"`
			Text string `xml:",chardata"`
		} `xml:"member"`
	} `xml:"types>type"`
	Enums      []enum `xml:"enums>enum"`
	Core       []enum `xml:"feature>require>enum"`
	Extensions []struct {
		Number int64  `xml:"number,attr"`
		Enums  []enum `xml:"require>enum"`
	} `xml:"extensions>extension"`
}

type enum struct {
	Name      string `xml:"name,attr"`
	Value     string `xml:"value,attr"`
	Bit       *int64 `xml:"bitpos,attr"`
	Offset    *int64 `xml:"offset,attr"`
	Extension int64  `xml:"extnumber,attr"`
}

func loadRegistry(t *testing.T) *registry {
	data, err := os.ReadFile(cmp.Or(os.Getenv("VULKAN_SDK"), "/usr") + "/share/vulkan/registry/vk.xml")
	if err != nil {
		t.Fatalf("%v (Debian: libvulkan-dev)", err)
	}
	r := new(registry)
	if err := xml.Unmarshal(data, r); err != nil {
		t.Fatal(err)
	}
	return r
}

var affixes = regexp.MustCompile(`^(VK_|Vk)|(_BIT)?(_?(KHR|EXT))?$|_`)

// plainName maps Vulkan's name and ours to the same text.
func plainName(name string) string { return strings.ToLower(affixes.ReplaceAllString(name, "")) }

func (r *registry) constants() map[string]int64 {
	values := map[string]int64{}
	add := func(enums []enum, extension int64) {
		for _, e := range enums {
			if e.Extension != 0 {
				extension = e.Extension
			}
			if value, err := strconv.ParseInt(e.Value, 0, 64); err == nil {
				values[plainName(e.Name)] = value
			} else if e.Bit != nil {
				values[plainName(e.Name)] = 1 << *e.Bit
			} else if e.Offset != nil {
				values[plainName(e.Name)] = 1e9 + 1000*(extension-1) + *e.Offset
			}
		}
	}
	add(r.Enums, 0)
	add(r.Core, 0)
	for _, x := range r.Extensions {
		for _, e := range x.Enums {
			add([]enum{e}, x.Number)
		}
	}
	return values
}

type field struct{ offset, size int64 }

type layout struct {
	size, align int64
	fields      map[string]field
}

var (
	pointerPrefix = regexp.MustCompile(`^(p+|pfn)([A-Z])`)
	arrayLength   = regexp.MustCompile(`\[(\d+)\]`)
)

// layoutOf lays out a type as a 64-bit C compiler does.
func (r *registry) layoutOf(name string, constants map[string]int64) layout {
	switch name {
	case "char", "uint8_t":
		return layout{size: 1, align: 1}
	case "uint32_t", "int32_t", "float":
		return layout{size: 4, align: 4}
	case "uint64_t", "size_t":
		return layout{size: 8, align: 8}
	}
	for _, t := range r.Types {
		if t.Name != name && t.Inner != name {
			continue
		}
		switch t.Category {
		case "enum":
			return r.layoutOf("int32_t", constants)
		case "handle", "funcpointer":
			return r.layoutOf("size_t", constants)
		case "basetype", "bitmask":
			return r.layoutOf(t.Base, constants)
		}
		l := layout{align: 1, fields: map[string]field{}}
		for _, m := range t.Members {
			if m.API == "vulkansc" {
				continue
			}
			if strings.Contains(m.Text, "*") || strings.HasPrefix(m.Type, "PFN_") {
				m.Type = "size_t"
			}
			member := r.layoutOf(m.Type, constants)
			if m.Enum != "" {
				member.size *= constants[plainName(m.Enum)]
			} else if match := arrayLength.FindStringSubmatch(m.Text); match != nil {
				n, _ := strconv.ParseInt(match[1], 10, 64)
				member.size *= n
			}
			offset := (l.size + member.align - 1) / member.align * member.align
			l.fields[strings.ToLower(pointerPrefix.ReplaceAllString(m.Name, "$2"))] = field{offset, member.size}
			l.size, l.align = offset+member.size, max(l.align, member.align)
		}
		l.size = (l.size + l.align - 1) / l.align * l.align
		return l
	}
	panic("vk.xml has no type " + name)
}

// declarations type-checks the files of structures and constants, so that the tests cannot miss one.
func declarations(t *testing.T, names ...string) *types.Scope {
	set := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		f, err := parser.ParseFile(set, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, f)
	}
	pkg, err := new(types.Config).Check("vk", set, files, nil)
	if err != nil {
		t.Fatal(err)
	}
	return pkg.Scope()
}

func TestAgainstRegistry(t *testing.T) {
	checkDeclarations(t, loadRegistry(t), declarations(t, "types.go", "constants.go"))
}

func TestMatricesAgainstRegistry(t *testing.T) {
	r := loadRegistry(t)
	if _, ok := r.constants()[plainName("VK_COMPONENT_TYPE_BFLOAT16_KHR")]; !ok {
		t.Skip("vk.xml is older than 1.4.311; VULKAN_SDK names the prefix of a newer one")
	}
	checkDeclarations(t, r, declarations(t, "types.go", "matrix.go"))
}

func checkDeclarations(t *testing.T, r *registry, scope *types.Scope) {
	constants, cNames := r.constants(), map[string]string{}
	for _, c := range r.Types {
		if len(c.Members) > 0 {
			cNames[plainName(c.Name)] = c.Name
		}
	}
	cNames["header"] = "VkBaseOutStructure"
	structures := 0
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok {
			got, _ := constant.Int64Val(c.Val())
			if want, ok := constants[plainName(name)]; !ok || got != want {
				t.Errorf("%s is %d, but vk.xml has %d (found: %t)", name, got, want, ok)
			}
		} else if s, ok := scope.Lookup(name).Type().Underlying().(*types.Struct); ok {
			checkStructure(t, name, s, r.layoutOf(cNames[plainName(name)], constants))
			structures++
		}
	}
	if structures < 40 {
		t.Errorf("only %d structures were checked", structures)
	}
}

func checkStructure(t *testing.T, name string, s *types.Struct, want layout) {
	sizes := types.SizesFor("gc", "amd64")
	if size, align := sizes.Sizeof(s), sizes.Alignof(s); size != want.size || align != want.align {
		t.Errorf("%s has size %d and alignment %d, want %d and %d", name, size, align, want.size, want.align)
	}
	var fields []*types.Var
	for f := range s.Fields() {
		fields = append(fields, f)
	}
	for i, offset := range sizes.Offsetsof(fields) {
		f := fields[i]
		got, member := field{offset, sizes.Sizeof(f.Type())}, want.fields[strings.ToLower(f.Name())]
		if f.Name() == "Header" {
			member = field{want.fields["stype"].offset, want.fields["next"].offset + 8}
		}
		if f.Name() != "_" && got != member {
			t.Errorf("%s.%s is at %+v, want %+v", name, f.Name(), got, member)
		}
	}
}
