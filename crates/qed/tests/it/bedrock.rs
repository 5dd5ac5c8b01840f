//! Bedrock and AWS's credentials.
