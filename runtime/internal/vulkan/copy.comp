#version 450

// Copies a buffer of whole words.

layout(local_size_x_id = 2) in;
layout(push_constant) uniform Args { uint groups, words; };
layout(std430, binding = 0) readonly buffer FromQuads { uvec4 from_quads[]; };
layout(std430, binding = 0) readonly buffer FromWords { uint from_words[]; };
layout(std430, binding = 1) writeonly buffer ToQuads { uvec4 to_quads[]; };
layout(std430, binding = 1) writeonly buffer ToWords { uint to_words[]; };

void main() {
    uint quad = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    if (quad < words / 4) {
        to_quads[quad] = from_quads[quad];
    }
    if (quad < words % 4) {
        to_words[words - 1 - quad] = from_words[words - 1 - quad];
    }
}
