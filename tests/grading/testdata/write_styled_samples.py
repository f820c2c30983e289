"""Writes styled.*, which hold one phrase in styled runs, in each place that takes text.

It needs python-docx, python-pptx, XlsxWriter, openpyxl and reportlab.
"""

import docx
import openpyxl
import pptx
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate


def style(paragraph, place):
    for at, text in enumerate([f"{place} reve", "nue", " grew ", "12", "%"]):
        run = paragraph.add_run()
        run.text, run.font.bold, run.font.italic = text, at == 1, at == 3
    return paragraph


letter = docx.Document()
style(letter.add_heading(), "Heading")
body = style(letter.add_paragraph(), "Body")
style(letter.add_comment(body.runs[1], author="Ann").paragraphs[0], "Comment")
style(letter.add_paragraph(style="List Bullet"), "Item")
row = letter.add_table(1, 2).rows[0].cells
style(row[0].paragraphs[0], "Cell")
style(row[1].add_table(1, 1).cell(0, 0).paragraphs[0], "Inner")
style(letter.sections[0].footer.paragraphs[0], "Footer")
last = letter.add_paragraph()
last.add_run("Hidden revenue grew 12%").font.hidden = True
deleted = f'<w:del {nsdecls("w")} w:id="1" w:author="Ann"><w:r><w:delText>Struck</w:delText></w:r>'
last._p.append(parse_xml(f"{deleted}</w:del>"))
letter.save("styled.docx")

deck = pptx.Presentation()
slide = deck.slides.add_slide(deck.slide_layouts[1])
style(slide.shapes.title.text_frame.paragraphs[0], "Title")
style(slide.placeholders[1].text_frame.paragraphs[0], "Body")
style(slide.notes_slide.notes_text_frame.paragraphs[0], "Note")
deck.slides.add_slide(deck.slide_layouts[6])
shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
table = shapes.add_table(1, 2, 0, 0, 5_000_000, 500_000).table
style(table.cell(0, 0).text_frame.paragraphs[0], "Cell")
table.cell(0, 1).text = "Next"
box = shapes.add_group_shape().shapes.add_textbox(0, 1_000_000, 5_000_000, 500_000)
style(box.text_frame.paragraphs[0], "Box")
sales = CategoryChartData()
sales.categories = ["East"]
sales.add_series("Sales", [1])
chart = shapes.add_chart(51, 0, 2_000_000, 5_000_000, 3_000_000, sales).chart
style(chart.chart_title.text_frame.paragraphs[0], "Chart")
deck.save("styled.pptx")

with xlsxwriter.Workbook("styled.xlsx") as book:
    sheet = book.add_worksheet("Sales")
    sheet.write_rich_string("B2", "Cell reve", book.add_format({"bold": True}), "nue", " grew 12%")
    sheet.write("C2", 1200.5, book.add_format({"num_format": "$#,##0.00"}))
    sheet.write_formula("C4", "=1/0", None, "#DIV/0!")
    for number in range(5, 255):
        sheet.write_formula(f"C{number}", f"=C{number - 1}*2", None, "#REF!")
    sheet.write_formula("C255", "=SUM(C2:C3)", None, 1200.5)
    sheet.write_comment("B2", "Comment revenue grew 12%")
    sheet.set_footer("&CFooter reve&Bnue&B grew 12%")
    sheet.insert_textbox("H5", "Box revenue grew 12%")
    sheet.data_validation("A1", {"validate": "any", "input_message": "Hint revenue grew 12%"})
    chart = book.add_chart({"type": "bar"})
    chart.add_series({"values": "=Sales!$C$2:$C$2"})
    chart.set_title({"name": "Chart revenue grew 12%"})
    sheet.insert_chart("H20", chart)

book = openpyxl.Workbook()
book.active.append(["Total", "=1/0"])
book.save("uncalculated.xlsx")


def annotate(canvas, _):
    canvas.textAnnotation("Note revenue grew 12%", Rect=(10, 10, 30, 30))
    canvas.acroForm.textfield(name="Field", value="Field revenue grew 12%")


text = "{} reve<b>nue</b> grew <i>12</i>%"
pages = [text.format("Body") + " of H<sub>2</sub>O", text.format("o" * 68 + " Wrapped")]
first, last = (Paragraph(page, getSampleStyleSheet()["Normal"]) for page in pages)
SimpleDocTemplate("styled.pdf").build([first, PageBreak(), last], onFirstPage=annotate)
