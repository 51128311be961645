"""What the agent says of itself."""

from a2a import types

from ... import __version__

NOTEBOOK_TYPE = "application/x-ipynb+json"


def agent_card(url: str) -> types.AgentCard:
    token = types.HTTPAuthSecurityScheme(scheme="Bearer", description="Jupyter's token.")
    skill = types.AgentSkill(
        id="analyse",
        name="Data analysis",
        description=(
            "Answers a question about data by running code, and returns the answer with the "
            "notebook that computes it. Name files by their paths from Jupyter's root folder."
        ),
        tags=["data analysis", "statistics", "charts", "python", "notebook"],
        examples=["Which region grew fastest in sales.csv?"],
    )
    return types.AgentCard(
        name="Jupyter data agent",
        description="Analyses data in a Jupyter kernel. The tasks of one context share a kernel.",
        version=__version__,
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"jupyter": types.SecurityScheme(http_auth_security_scheme=token)},
        security_requirements=[types.SecurityRequirement(schemes={"jupyter": types.StringList()})],
        default_input_modes=["text/plain"],
        default_output_modes=["text/markdown", NOTEBOOK_TYPE],
        skills=[skill],
    )
