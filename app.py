"""`streamlit run app.py [-- MODEL_OR_FOLDER]`"""

import streamlit as st

from inspector.page import main
from inspector.process import collect_garbage_rarely
from inspector.server import opening_browser, routes

collect_garbage_rarely()
app = st.App(main, routes=routes(), lifespan=opening_browser)
