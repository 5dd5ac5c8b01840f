//! Gemini and Vertex.
