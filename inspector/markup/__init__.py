"""Engine data as HTML, for the page and for the report that can be downloaded. Nothing here imports Streamlit."""
