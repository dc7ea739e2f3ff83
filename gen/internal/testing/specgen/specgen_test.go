package specgen_test

import (
	"errors"
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
	"github.com/kiln/kiln/runtime/compute"
)

var count = flag.Int("specs", 56, "how many cases to check")

func TestCasesAreValidAndFaultOnlyOnPurpose(t *testing.T) {
	t.Run("language", func(t *testing.T) { checkCases(t, specgen.Generate, *count) })
	t.Run("grids", func(t *testing.T) { checkCases(t, specgen.GenerateGrid, *count) })
	t.Run("models", func(t *testing.T) { checkCases(t, specgen.GenerateModel, *count/4) })
	t.Run("gradients", func(t *testing.T) { checkCases(t, specgen.GenerateGradient, *count) })
}

func checkCases(t *testing.T, generate func(uint64) *specgen.Case, count int) {
	for seed := range uint64(count) {
		c := generate(seed)
		if again := generate(seed); again.Source != c.Source {
			t.Fatalf("seed %d gives two specs:\n%s\n%s", seed, c.Source, again.Source)
		}
		spec, err := check.Load("case.yaml", []byte(c.Source))
		for _, program := range c.Programs {
			if err == nil {
				_, err = interp.Run(t.Context(), spec, program, c.Inputs)
			}
		}
		if _, faults := errors.AsType[*compute.FaultError](err); faults != c.Faults || !faults && err != nil {
			t.Errorf("seed %d, dims %v: got %v, want a fault: %v\n%s", seed, c.Inputs.Dims, err, c.Faults, c.Source)
		}
	}
}

// findFeatures draws cases until each of some regular expressions has matched one.
func findFeatures(t *testing.T, generate func(uint64) *specgen.Case, features string) {
	var missing []*regexp.Regexp
	for _, feature := range strings.Fields(features) {
		missing = append(missing, regexp.MustCompile(feature))
	}
	for seed := uint64(0); seed < 3000 && len(missing) > 0; seed++ {
		source := generate(seed).Source
		missing = slices.DeleteFunc(missing, func(feature *regexp.Regexp) bool { return feature.MatchString(source) })
	}
	if len(missing) > 0 {
		t.Errorf("no case has %v", missing)
	}
}

func TestCasesCoverTheLanguage(t *testing.T) {
	findFeatures(t, specgen.Generate, `dynamic role:.state role:.temp csr zero clamp wrap mirror while: until: fuse: workgroup: program2
		q8_0 q4_0 q4_k q6_k i8 u8 i16 u16 f16 bf16 u32 i64 u64 f64 bool \+= -= \*= \|= &= \^= min= max= sum\( prod\( mean\( count\( any\( all\( argmin\( argmax\(
		select\( range\( lookup\[ collatz\( \bf16frombits bf16frombits endless\(at\d fibonacci\( steps:.\[[^]]*repeat`)
}

func TestSmallCasesCoverTheirForms(t *testing.T) {
	findFeatures(t, specgen.GenerateSmall, `ordered\( reversed\( \],.y\d+\[.*=.*ordered \bsort\( argsort\( topk\( \bfft\( ifft\( stored\(
		types: require: prologue \{if: repeat:."pass "callee \)\s->\s \.\.\. len\( reshape\( padded\( range\(\w+,.\w+,.\d+\) else
		log10 hypot erfc phrases random.bits random.uniform random.normal nn.relu nn.gelu nn.silu nn.softmax nn.log_softmax nn.layer_norm
		nn.rms_norm nn.linear nn.attention nn.causal_attention nn.conv2d nn.max_pool2d nn.cross_entropy nn.dropout nn.adam`)
}

func TestGridCasesCoverTheirForms(t *testing.T) {
	findFeatures(t, specgen.GenerateGrid, `dynamic \bB: Short\d+,.N, N,.Short\d+,.M M,.Short\d+\] zero clamp wrap mirror boundary:.\d boundary:.\[
		type:.f64 type:.i32 type:.u8 type:.f16 role:.temp min\(max\( \)\s%\s\([NMKB] range\(4, \sif\s select\( N\s-\s\d+\] repeat:.0 repeat:.11 repeat:.p
		f\d+\s=\sf\d+\n\s+f\d+\s=\sf\d+\n\s+f\d+\s=\sf\d+\n /\s2\]\s\+= \(pass\d+ bins\d total\d trace\d in\s33 residue\( sqrt\(`)
}

func TestModelCasesCoverTheirForms(t *testing.T) {
	findFeatures(t, specgen.GenerateModel, `dynamic type:.bf16 type:.u8 \bf16\(x\d+\[.*\*.scale \bi8\(x boundary:.zero 2.\*.i.\+ if.k.<=.i topk\( argmax\( hidden\d
		nn.silu\(.*\)\s\*\s\( nn.attention nn.causal_attention nn.softmax\(logits nn.log_softmax nn.cross_entropy h./.4 Groups,.1, \[S,.Heads,.D\]
		select\(j.<=.i if.j.<=.i in.i.\+.1 in.p\d+.\+.1 in.length i.-.j.< \+.bias\d+\[i,.j\] seen\d bf16\(exp weight\d+:.\{type:.f16
		score\d+:.*role:.out weight\d+:.*role:.out keep\d fresh\d q8_0 q4_0 q4_k q6_k \bf16\(w\d \bf16frombits\(x bf16frombits\(scale Layers lse\d entropy\d
		turned\d as:.layer`)
}

func TestGradientCasesCoverTheirForms(t *testing.T) {
	findFeatures(t, specgen.GenerateGradient, `dynamic type:.f16 type:.f32 type:.f64 role:.state zero clamp wrap mirror boundary:.0 boundary:.\[ stopgrad\(
		\babs\( sign\( floor\( ceil\( trunc\( round\( \bmod\( clamp\( \bsqrt\( rsqrt\( \bexp\( exp2\( expm1\( \blog\( log2\( log10\( log1p\( \bsin\( \bcos\( \btan\(
		asin\( acos\( atan\( sinh\( cosh\( tanh\( erf\( erfc\( sigmoid\( pow\( atan2\( hypot\( fma\( && \|\| mean\( prod\(zeros \*=.zeros range\(at\d
		\]\]\s\+= \]\]\s-= \]\]\s\*= \]\]\smin= \]\]\smax= \]\]\s=\s reshape\( ordered\( reversed\( stored\( csr \bsort\( argsort\( topk\( \bfft\( ifft\(
		bent\( horner\( orbit\( halved\( woven\( spun\( swept\( singular\d Digit\d layers\d+\[pass nn.softmax nn.log_softmax nn.layer_norm nn.rms_norm nn.linear nn.attention nn.causal_attention
		nn.conv2d nn.max_pool2d nn.cross_entropy nn.dropout history\d+\[pass forcing\d repeat:."0" repeat:."Passes repeat:."p\d repeat:."min\( Passes\d+:.\d{4}
		if:."sum if:."pass if:."p\d grad\(.*\bp\d grad\(.*\bv\d tanh\(slope sum\(.*slope`)
}

func TestShrinkKeepsOnlyWhatFails(t *testing.T) {
	hasSparse := func(c *specgen.Case) bool { return strings.Contains(c.Source, "format: csr") }
	c := specgen.Generate(9)
	if !hasSparse(c) || strings.Count(c.Source, "  rule") < 2 {
		t.Fatalf("want a csr buffer and several rules:\n%s", c.Source)
	}
	if c = c.Shrink(1000, hasSparse); !hasSparse(c) || strings.Count(c.Source, "  rule") != 1 {
		t.Errorf("want the one rule with a csr buffer:\n%s", c.Source)
	}
}
